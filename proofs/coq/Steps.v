(** * The rules about one state: its enclosures, and the pick that is made there *)

From CertifiedGP Require Export Ties.

(** Hints for ties by symmetry: a length of the history, a candidate, and a permutation of that history. *)
Definition symmetries := list (nat * nat * list nat).

Section Steps.
Context {p : Precision}.
Variables (given : input) (hints : symmetries) (D : data) (g : belief).
Notation P := (problem_of given).
Notation size := (length (candidates given)).
Notation t := (length D).

Definition tied i x :=
  perhaps (i =? x) <|>
  merely (equal (mean_at g x) (mean_at g i) <&> equal (variance_at g x) (variance_at g i)) <|>
  merely (check_symmetry given D i x (seq 0 t)) <|>
  match find (fun h => (fst (fst h) =? t) && (snd (fst h) =? x)) hints with
  | Some h => merely (check_symmetry given D i x (snd h))
  | None => Unsure Ending
  end.

(** Applies a test to the lead of candidate i over x, in one form after another until it is decided. *)
Definition test_lead (scores : nat -> num) i x (test : num -> answer) :=
  test (scores i - scores x)%num <|> if is_yes (tied i x) then test (integer 0) else test (lead_at given D g i x).

Definition best_between (scores : nat -> num) low high :=
  all size (fun x => at_most (scores x) high) <&> some size (fun x => at_most low (scores x)).

Definition check_bounds (scores : nat -> num) (c : step) :=
  about (Pick t) (surely (pick c <? size) <&>
    all size (fun x => test_lead scores (pick c) x (fun lead => nonnegative (lead + exact (delta c))))) <&>
  about (Shortfall t) (merely (at_most (exact (floor c)) (integer 0)) <|>
    some size (fun x => test_lead scores (pick c) x (fun lead => at_most (exact (floor c)) (- lead)))) <&>
  about (BestScore t) (
    match best_score c with Some (low, high) => best_between scores (exact low) (exact high) | None => Yes end <&>
    match log_best_score c with
    | Some (low, high) => best_between scores (exponential (exact low)) (exponential (exact high))
    | None => Yes
    end).

Definition call_number := (t - length (initial_data given))%nat.
Definition replayed indices j := match nth_error indices call_number with Some i => i =? j | None => false end.
Definition check_tolerance (d : Q) tolerance :=
  nonnegative (exact d) <&> match tolerance with Some most => at_most (exact d) (exact most) | None => Yes end.

Definition check_selector (scores : nat -> num) (c : step) :=
  about (Pick t)
    match picked_by given with
    | Best => equal (exact (delta c)) (integer 0) <&> all (pick c) (fun x => test_lead scores (pick c) x above_zero)
    | Within most => check_tolerance (delta c) (Some most)
    | Replay indices most => surely (replayed indices (pick c)) <&> check_tolerance (delta c) most
    end.

Definition check_pick c :=
  let scores := memo size (score_at given D g) in check_bounds scores c <&> check_selector scores c.

Definition check_refused c :=
  let scores := memo size (score_at given D g) in
  match picked_by given with
  | Replay indices (Some most) =>
      surely (replayed indices (pick c)) <&> check_bounds scores c <&>
      about (Shortfall t) (some size (fun x => test_lead scores (pick c) x (fun lead => below (exact most) (- lead))))
  | _ => No Ending
  end.

Definition check_no_pick :=
  match picked_by given with
  | Replay indices _ => surely match nth_error indices call_number with Some j => size <=? j | None => true end
  | _ => No Ending
  end.

(** An enclosure of a variance may be cut at 0 and at the prior variance. *)
Definition check_state (claimed : option (nat * list enclosure * list enclosure)) :=
  match claimed with
  | None => No State
  | Some (time, mu, v) =>
      about State (surely (time =? t) <&> surely (length mu =? size) <&> surely (length v =? size)) <&>
      all size (fun x => let (low, high) := nth x mu (0, 0)%Q in
        about (Mean x) (at_most (exact low) (mean_at g x) <&> at_most (mean_at g x) (exact high))) <&>
      all size (fun x => let (low, high) := nth x v (0, 0)%Q in
        about (Variance x) (
          (at_most (exact low) (variance_at g x) <|> merely (at_most (exact low) (integer 0))) <&>
          (at_most (variance_at g x) (exact high) <|> merely (at_most (kernel_at given x x) (exact high)))))
  end.

(** ** Soundness *)

Variable s : state.
Notation H := (real_history D).
Notation a := (score P H s).
Hypothesis valid : admissible P.
Hypothesis among : among_candidates P H.
Hypothesis true_state : posterior P H s.
Hypothesis shown : shows given g s.

Lemma variance_range x : (x < size)%nat -> 0 <= variance s x <= k P x x.
Proof. apply (variance_bounds P) with H; try easy; apply valid. Qed.

Lemma tied_yes i x : tied i x = Yes -> (i < size)%nat -> (x < size)%nat -> a x = a i.
Proof.
  intros T I X. assert (E : mean s x = mean s i /\ variance s x = variance s i);
    [|unfold score; now destruct E as [-> ->]].
  assert (Symmetry : forall l, check_symmetry given D i x l = Yes -> mean s x = mean s i /\ variance s x = variance s i)
    by (intros l L; apply (check_symmetry_yes _ _ _ _ _ _ L); try easy; apply valid).
  destruct (shown i I), (shown x X). unfold tied in T. parts T.
  - now intros ->.
  - intros Em Ev. split; [apply (equal_yes _ _ _ _ Em)|apply (equal_yes _ _ _ _ Ev)]; assumption.
  - apply Symmetry.
  - destruct find; [intros T%merely_yes; apply (Symmetry _ T)|discriminate].
Qed.

Section Scores.
Variable scores : nat -> num.
Hypothesis enclosed : forall x, (x < size)%nat -> holds (scores x) (a x).

Lemma test_lead_yes i x test : test_lead scores i x test = Yes -> (i < size)%nat -> (x < size)%nat ->
  exists lead, holds lead (a i - a x) /\ test lead = Yes.
Proof.
  intros T I X. apply otherwise_yes in T as [T|T]; [|destruct (is_yes _) eqn:E]; eexists; (split; [|exact T]).
  - encloses.
  - rewrite (tied_yes _ _ (is_yes_yes _ E)), Rminus_eq_0 by easy. encloses.
  - apply holds_lead; try easy; now apply variance_range.
Qed.

Lemma best_exists n (f : vector) : (0 < n)%nat -> exists best, (best < n)%nat /\ forall x, (x < n)%nat -> f x <= f best.
Proof.
  induction 1 as [|n _ [best [B L]]]; [exists O; split; [lia|]; intros [|] ?; [lra|lia]|].
  destruct (Rle_or_lt (f n) (f best)); [exists best|exists n]; (split; [lia|]); intros x X;
    (destruct (Nat.eq_dec x n) as [->|]; [|specialize (L x ltac:(lia))]); lra.
Qed.

Lemma check_bounds_yes c : check_bounds scores c = Yes -> step_holds P H c.
Proof.
  intros [Upper [Lower [Best Log]%about_yes%both_yes]%both_yes]%both_yes. parts Upper; intros J Upper.
  destruct (best_exists size a ltac:(lia)) as [best [B Top]]. exists s, best. do 4 (split; [easy|]).
  assert (Between : forall l h low high, best_between scores l h = Yes -> holds l low -> holds h high ->
      low <= a best <= high).
  { intros l h low high [All [x [X Some]]%some_yes]%both_yes L U. split.
    - apply Rle_trans with (a x); [apply (at_most_yes _ _ _ _ Some)|]; auto.
    - apply (at_most_yes _ _ _ _ (all_yes _ _ All best B)); auto. }
  split; [split; cbn [fst snd]|split; intros [low high] E; rewrite E in *; eapply Between; try eassumption; encloses].
  - parts Lower.
    + intros Z. pose proof (at_most_yes _ _ _ _ Z (holds_exact _) (holds_integer 0)). specialize (Top _ J); lra.
    + intros [x [X [lead [L T]]%test_lead_yes]]%some_yes; try easy.
      pose proof (at_most_yes _ _ _ _ T (holds_exact _) (holds_opposite _ _ L)). specialize (Top _ X); lra.
  - destruct (test_lead_yes _ _ _ (all_yes _ _ Upper best B) J B) as [lead [L T]].
    pose proof (nonnegative_yes _ _ T (holds_plus _ _ _ _ L (holds_exact _))). lra.
Qed.
End Scores.

Lemma memo_scores x : (x < size)%nat -> holds (memo size (score_at given D g) x) (a x).
Proof. rewrite memo_same. now apply holds_score. Qed.

Lemma call_same : call P H = call_number.
Proof. unfold call; cbn [initial problem_of]. now rewrite !real_length. Qed.

Lemma replayed_true indices j : replayed indices j = true -> nth_error indices (call P H) = Some j.
Proof. rewrite call_same. unfold replayed. destruct nth_error; [now intros ->%Nat.eqb_eq|easy]. Qed.

Lemma check_tolerance_yes d most : check_tolerance d most = Yes ->
  0 <= d /\ forall bound, option_map Q2R most = Some bound -> d <= bound.
Proof.
  intros [Z T]%both_yes. split; [apply (nonnegative_yes _ _ Z); encloses|].
  destruct most; intros ? [= <-]. apply (at_most_yes _ _ _ _ T); encloses.
Qed.

Lemma within_delta c : step_holds P H c -> (pick c < size)%nat /\ forall x, (x < size)%nat -> a x - delta c <= a (pick c).
Proof.
  intros [s' [best [S [J [B [Top [[_ E] _]]]]]]]. split; [easy|]. intros x X. specialize (Top x X). cbn [snd] in E.
  assert (Same : forall x, (x < size)%nat -> a x = score P H s' x)
    by (intros y Y; unfold score; now destruct (posterior_unique P H s s' y true_state S Y) as [-> ->]).
  rewrite !Same by easy; lra.
Qed.

(** An accepted pick is the least-index maximiser, or is within its δ. *)
Theorem check_pick_yes c : check_pick c = Yes -> selects P H s (pick c) (delta c) /\ step_holds P H c.
Proof.
  intros [B%(check_bounds_yes _ memo_scores) S%about_yes]%both_yes. split; [|easy].
  destruct (within_delta _ B) as [J W]. do 2 (split; [easy|]). cbn [select problem_of].
  destruct (picked_by given).
  - apply both_yes in S as [Z S]. split; [apply (equal_yes _ _ _ _ Z); encloses|]. intros x X.
    destruct (test_lead_yes _ memo_scores _ _ _ (all_yes _ _ S x X) J ltac:(lia)) as [lead [L T]].
    pose proof (above_zero_yes _ _ T L); lra.
  - split; [easy|apply (check_tolerance_yes _ _ S)].
  - apply both_yes in S as [R%surely_yes S]. split; [now apply replayed_true|apply (check_tolerance_yes _ _ S)].
Qed.

Lemma check_refused_yes c : check_refused c = Yes ->
  (forall j d, ~ selects P H s j d) /\ proposed P H (pick c) /\ step_holds P H c.
Proof.
  unfold check_refused, selects, proposed. cbn [select problem_of].
  destruct (picked_by given) as [| |indices [most|]]; try discriminate. cbv zeta.
  intros [R%surely_yes%replayed_true [B%(check_bounds_yes _ memo_scores) [x [X T]]%about_yes%some_yes]%both_yes]%both_yes.
  split; [|easy]. intros j d [J [W [E [_ U]]]]. assert (j = pick c) as -> by congruence.
  destruct (test_lead_yes _ memo_scores _ _ _ T J X) as [lead [L Past]].
  pose proof (below_yes _ _ _ _ Past (holds_exact _) (holds_opposite _ _ L)).
  specialize (W x X); specialize (U _ eq_refl); lra.
Qed.

Lemma check_no_pick_yes : check_no_pick = Yes ->
  (forall j d, ~ selects P H s j d) /\ forall j, (j < M P)%nat -> ~ proposed P H j.
Proof.
  unfold check_no_pick, selects, proposed. cbn [select M problem_of]. destruct (picked_by given); try discriminate.
  rewrite call_same. intros E%surely_yes. split; [intros j d [J [_ [F _]]]|intros j J F];
    rewrite F in E; apply Nat.leb_le in E; lia.
Qed.

Lemma check_state_yes claimed : check_state claimed = Yes -> state_enclosed P claimed (Some s).
Proof.
  destruct claimed as [[[time mu] v]|]; [|discriminate]. cbn [check_state]. intros E; parts E; intros -> Lm Lv Means Vars.
  split; [now rewrite (proj1 true_state), real_length|].
  split; (split; [easy|]); intros x X; destruct (shown x X).
  - pose proof (all_yes _ _ Means x X) as E. cbv beta in E. destruct (nth x mu _). parts E; intros L U.
    split; [apply (at_most_yes _ _ _ _ L)|apply (at_most_yes _ _ _ _ U)]; encloses.
  - pose proof (all_yes _ _ Vars x X) as E. cbv beta in E. destruct (nth x v _).
    apply about_yes, both_yes in E as [L U]. destruct (variance_range x X) as [Low High]. split; cbn [fst snd].
    + parts L; intros L; [|eapply Rle_trans; [|exact Low]]; apply (at_most_yes _ _ _ _ L); encloses.
    + parts U; intros U; [|eapply Rle_trans; [exact High|]]; apply (at_most_yes _ _ _ _ U); encloses. apply holds_kernel.
Qed.
End Steps.
