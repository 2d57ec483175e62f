(** * Enclosures of the posterior and of the scores *)

From CertifiedGP Require Export Entries Improvement.

Definition data := list (nat * Q).

Lemma real_length D : length (real_history D) = length D.
Proof. apply map_length. Qed.
Lemma real_more D x (y : Q) : real_history (D ++ [(x, y)]) = real_history D ++ [(x, Q2R y)].
Proof. apply map_app. Qed.

Definition site_of (D : data) i := fst (nth i D (O, 0%Q)).
Lemma real_nth D i : nth i (real_history D) (O, 0) = (site_of D i, Q2R (snd (nth i D (O, 0%Q)))).
Proof. rewrite <- RMicromega.Q2R_0. apply (map_nth (fun o => (fst o, Q2R (snd o))) D (O, 0%Q)). Qed.
Lemma real_site D i : site (real_history D) i = site_of D i.
Proof. unfold site; now rewrite real_nth. Qed.

(** Lemma C3: the moments of one candidate less those of another. Entries of the kernel that the two share
    cancel exactly, so a gap keeps its relative accuracy however small it is. *)
Record gaps := { mean_gap : num; variance_gap : num; covariance_gap : nat -> num }.

Record belief :=
  { mean_at : nat -> num; variance_at : nat -> num; covariance_at : nat -> nat -> num; gaps_at : nat -> nat -> gaps }.

Section Beliefs.
Context {p : Precision}.
Variable given : input.
Notation P := (problem_of given).
Notation size := (length (candidates given)).

Definition kernel_at := enclose_entry (candidates given) (covariance given).
Definition prior_mean x := exact (item (means given) x).
Definition noise_at := exact (noise_variance given).
Definition is_twin := same_site (candidates given) (covariance given).
Definition residual_at (D : data) i := (exact (snd (nth i D (O, 0%Q))) - prior_mean (site_of D i))%num.

Lemma holds_kernel i j : holds (kernel_at i j) (k P i j). Proof. apply holds_entry. Qed.
Lemma holds_prior x : holds (prior_mean x) (m P x). Proof. apply holds_exact. Qed.
Lemma holds_noise : holds noise_at (noise P). Proof. apply holds_exact. Qed.
Lemma is_twin_true a b : is_twin a b = true -> twins P a b. Proof. intros H c; now apply same_site_true. Qed.
Local Hint Resolve holds_kernel holds_prior holds_noise : core.
Lemma holds_residual D i : holds (residual_at D i) (residual P (real_history D) i).
Proof. unfold residual_at, residual. rewrite real_site, real_nth. cbn [snd]. encloses. Qed.

Definition kernel_gap i j i' j' :=
  if is_yes (same_arguments (candidates given) (covariance given) i j i' j') then integer 0
  else (kernel_at i j - kernel_at i' j')%num.
Lemma holds_kernel_gap i j i' j' : holds (kernel_gap i j i' j') (k P i j - k P i' j').
Proof.
  unfold kernel_gap. destruct (is_yes _) eqn:E; [|encloses].
  cbn [k problem_of]. rewrite (same_arguments_yes _ _ _ _ _ _ (is_yes_yes _ E)), Rminus_eq_0. encloses.
Qed.

Definition prior := {|
  mean_at := memo size prior_mean;
  variance_at := memo size (fun x => kernel_at x x);
  covariance_at := kernel_at;
  gaps_at := fun i j =>
    {| mean_gap := prior_mean i - prior_mean j; variance_gap := kernel_gap i i j j;
       covariance_gap := fun b => kernel_gap b i b j |} |}.

Definition pivot_at g x := (variance_at g x + noise_at)%num.

(** Without noise, the position of an observation at the site of x. *)
Definition known (D : data) x :=
  if is_zero noise_at then find (fun i => is_twin (site_of D i) x) (seq 0 (length D)) else None.

(** The belief after the history D, from the belief g before its last observation (x, y). *)
Definition observe D g x (y : Q) :=
  let scale := inverse (pivot_at g x) in
  let column := let c := covariance_at g x in memo size (fun a => settle (c a)) in
  let gain := settle ((exact y - mean_at g x) * scale) in
  let ratio := memo size (fun a => column a * scale)%num in
  let seen := memo size (known D) in
  {| mean_at := memo size (fun a =>
       match seen a with Some i => prior_mean a + residual_at D i | None => mean_at g a + column a * gain end)%num;
     variance_at := memo size (fun a =>
       match seen a with Some _ => integer 0 | None => variance_at g a - column a * ratio a end)%num;
     covariance_at := fun b => let old := covariance_at g b in let c := ratio b in fun a => (old a - column a * c)%num;
     gaps_at := fun i j => let old := gaps_at g i j in let d := covariance_gap old x in
       {| mean_gap := mean_gap old + d * gain;
          variance_gap := variance_gap old - d * (ratio i + ratio j);
          covariance_gap := fun b => (covariance_gap old b - d * ratio b)%num |} |}.

Record shows_at g s x : Prop := {
  shows_mean : holds (mean_at g x) (mean s x);
  shows_variance : holds (variance_at g x) (variance s x);
  shows_mean_gap : forall y, holds (mean_gap (gaps_at g x y)) (mean s x - mean s y);
  shows_variance_gap : forall y, holds (variance_gap (gaps_at g x y)) (variance s x - variance s y) }.
Definition shows g s := forall x, (x < size)%nat -> shows_at g s x.

Definition tracks D g := exists mu cov, conditioned P (real_history D) mu cov /\
  shows g (state_of (real_history D) mu cov) /\ holds_all (covariance_at g) cov /\
  forall i j b, holds (covariance_gap (gaps_at g i j) b) (cov b i - cov b j).

Lemma tracks_prior : tracks [] prior.
Proof.
  exists (m P), (k P). pose proof holds_kernel_gap as Gap.
  split; [apply conditioned_prior|split; [|split; [intros i j; apply holds_kernel|intros; apply Gap]]].
  intros x _; split; intros; cbn [prior mean_at variance_at gaps_at mean_gap variance_gap state_of mean variance]; encloses.
Qed.

Lemma tracks_posterior D g : tracks D g ->
  among_candidates P (real_history D) /\ exists s, posterior P (real_history D) s /\ shows g s.
Proof. intros [mu [cov [H [S _]]]]. split; [apply H|]. eauto using conditioned_posterior. Qed.

Lemma tracks_observe D g x y : psd (M P) (k P) -> tracks D g -> (x < size)%nat ->
  above_zero (pivot_at g x) = Yes -> tracks (D ++ [(x, y)]) (observe (D ++ [(x, y)]) g x y).
Proof.
  intros K [mu [cov [H [S [HC HG]]]]] X Pivot. destruct (S x X) as [Mx Vx _ _]. cbn [state_of mean variance] in Mx, Vx.
  assert (HP : holds (pivot_at g x) (cov x x + noise P)) by (unfold pivot_at; encloses).
  apply (conditioned_step P K _ _ _ x y) in H; [|easy|now apply (above_zero_yes _ _ Pivot)].
  rewrite <- real_more in H. set (D' := D ++ [(x, y)]) in *. do 2 eexists; split; [exact H|split; [|split]].
  - intros a A. destruct (S a A) as [Ma Va Mg Vg]. cbn [state_of mean variance] in Ma, Va, Mg, Vg.
    eenough (_ /\ _) as [Hm Hv]; [split; [exact Hm|exact Hv|..]|].
    1,2: intros b; cbn [observe gaps_at mean_gap variance_gap state_of mean variance];
      eapply holds_eq; [encloses|unfold Rdiv; ring].
    cbn [observe mean_at variance_at]. rewrite !memo_same.
    destruct (known D' a) as [i|] eqn:E; [|cbn [state_of mean variance]; unfold Rdiv; split; encloses].
    unfold known in E. destruct (is_zero noise_at) eqn:Z; [|easy]. apply find_some in E as [I%in_seq T%is_twin_true].
    rewrite <- real_site in T. rewrite <- real_length in I.
    destruct (known_values P K _ _ i a (proj1 H) (conditioned_posterior _ _ _ _ H) (is_zero_true _ _ holds_noise Z))
      as [-> ->]; try easy. pose proof holds_residual. split; encloses.
  - intros b a. cbn [observe covariance_at]. unfold Rdiv. encloses.
  - intros i j b. cbn [observe gaps_at covariance_gap]. eapply holds_eq; [encloses|unfold Rdiv; ring].
Qed.

(** ** Scores *)

Definition coefficient_at c :=
  match c with
  | Null => integer 0
  | Plain b => exact b
  | Root beta => if Qle_bool 0 beta then root (exact beta) else integer 0
  | Schedule t d => root (integer 2 *
      logarithm (count size * squared (count t + integer 1) * squared (half_turn tt) / (integer 6 * exact d)))
  end.
Definition value_of c := match coefficient_value size c with Some b => b | None => 0 end.
Lemma holds_coefficient c : holds (coefficient_at c) (value_of c).
Proof. destruct c; unfold coefficient_at, value_of, coefficient_value; try destruct (Qle_bool 0 beta); encloses. Qed.

(** b √v. The product β v goes under one root, which is exact whenever the result is rational. *)
Definition bonus c : num -> num :=
  let b := coefficient_at c in
  match c with
  | Root beta => fun v => if Qle_bool 0 beta then root (exact beta * v) else b * root v
  | _ => fun v => b * root v
  end%num.
Lemma holds_bonus c a v : holds a v -> holds (bonus c a) (value_of c * sqrt v).
Proof.
  intros A. pose proof (holds_coefficient c) as B. destruct c; cbn [bonus]; try solve [encloses].
  destruct (Qle_bool 0 beta) eqn:E; [|encloses]. unfold value_of, coefficient_value. rewrite E.
  rewrite <- sqrt_mult_alt; [encloses|]. rewrite <- RMicromega.Q2R_0. now apply Qle_Rle, Qle_bool_iff.
Qed.

Definition largest_of (l : list Q) := fold_right (fun q => larger (exact q)) (exact (hd 0%Q l)) l.
Lemma holds_largest l : holds (largest_of l) (largest (map Q2R l)).
Proof.
  unfold largest_of, largest.
  replace (hd 0 _) with (Q2R (hd 0%Q l)) by (destruct l; [apply RMicromega.Q2R_0|easy]).
  generalize (hd 0%Q l); intros. induction l; cbn [fold_right map]; encloses.
Qed.

Definition incumbent_at stated (D : data) :=
  match stated, D with
  | Some best, _ => exact best | None, [] => largest_of (means given) | None, _ => largest_of (map snd D)
  end.
Lemma holds_incumbent stated D : holds (incumbent_at stated D) (incumbent stated (means given) (real_history D)).
Proof.
  destruct stated; [apply holds_exact|]. destruct D; [apply holds_largest|].
  apply (holds_eq _ _ _ (holds_largest _)). cbn [incumbent real_history map]. now rewrite !map_map.
Qed.

Definition score_at (D : data) g : nat -> num :=
  let improvement enclose xi stated :=
    let best := incumbent_at stated D in
    fun x => enclose (mean_at g x - best - exact xi)%num (variance_at g x) in
  match scored_by given with
  | ConfidenceBound b => let f := bonus (nth (length D) b Null) in fun x => (mean_at g x + f (variance_at g x))%num
  | EI xi stated => improvement enclose_ei xi stated
  | PoI xi stated => improvement enclose_pi xi stated
  end.

Lemma bound_score b D s x : scored_by given = ConfidenceBound b ->
  score P (real_history D) s x = mean s x + value_of (nth (length D) b Null) * sqrt (variance s x).
Proof.
  intros E. unfold score; cbn [rule problem_of]. rewrite E, real_length.
  now rewrite (map_nth (coefficient_value size) b Null).
Qed.

Lemma holds_score D g s x : shows g s -> (x < size)%nat -> holds (score_at D g x) (score P (real_history D) s x).
Proof.
  intros S X. destruct (S x X). pose proof holds_incumbent. unfold score_at. cbv zeta.
  destruct (scored_by given) eqn:E; [rewrite (bound_score _ _ _ _ E); encloses; now apply holds_bonus|..];
    unfold score; cbn [rule problem_of]; rewrite E; [apply holds_ei|apply holds_pi]; encloses.
Qed.

(** a_i - a_j from the gaps, by √v - √v' = (v - v')/(√v + √v'). *)
Definition lead_at (D : data) g i j : num :=
  match scored_by given with
  | ConfidenceBound b =>
      let gap := gaps_at g i j in
      mean_gap gap + coefficient_at (nth (length D) b Null) * (variance_gap gap / (root (variance_at g i) + root (variance_at g j)))
  | _ => unknown
  end%num.
Lemma holds_lead D g s i j : shows g s -> (i < size)%nat -> (j < size)%nat -> 0 <= variance s i -> 0 <= variance s j ->
  holds (lead_at D g i j) (score P (real_history D) s i - score P (real_history D) s j).
Proof.
  intros S I J Vi Vj. destruct (S i I), (S j J). pose proof holds_coefficient. unfold lead_at; cbv zeta.
  destruct (scored_by given) eqn:E; try apply holds_unknown. eapply holds_eq; [encloses|].
  rewrite !(bound_score _ _ _ _ E). rewrite <- (sqrt_sqrt _ Vi), <- (sqrt_sqrt _ Vj) at 1.
  generalize (sqrt_pos (variance s i)) (sqrt_pos (variance s j)).
  generalize (sqrt (variance s i)) (sqrt (variance s j)); intros u v U V.
  destruct (Req_dec (u + v) 0); [|now field]. replace u with 0 by lra; replace v with 0 by lra. unfold Rdiv; ring.
Qed.
End Beliefs.
