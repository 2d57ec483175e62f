(** * The checker of a maximum over a box, and its soundness

    It splits the box itself (lemma X1), until the raised scores at the vertices of each cell are under the ceiling. *)

From Coq Require Import FunctionalExtensionality FMapPositive.
From CertifiedGP Require Export Features Entries Improvement.

Lemma nonneg_real q : Qle_bool 0 q = true -> 0 <= q.
Proof. intros H. rewrite <- RMicromega.Q2R_0. now apply Qle_Rle, Qle_bool_iff. Qed.

(** ** Solves *)

Section Solver.
Context {p : Precision}.

(** For a matrix A and a vector r, the function that takes u to uᵀ A⁻¹ r and uᵀ A⁻¹ u. *)
Fixpoint solver n (a : nat -> nat -> num) (r : nat -> num) : (nat -> num) -> num * num :=
  match n with
  | O => fun _ => (integer 0, integer 0)
  | S n =>
      let scale := inverse (a n n) in
      let ratio := memo n (fun i => settle (a n i) * scale)%num in
      let reduce (u : nat -> num) last := memo n (fun i => u i - last * ratio i)%num in
      let gain := (r n * scale)%num in
      let next := solver n (eliminate n a) (reduce r (r n)) in
      fun u => let last := settle (u n) in let (shift, drop) := next (reduce u last) in
               (shift + last * gain, drop + last * (last * scale))%num
  end.

Lemma holds_solver n : forall a A r R u U, check_definite n a = Yes -> holds_all a A -> symmetric n A ->
  (forall i, holds (r i) (R i)) -> (forall i, holds (u i) (U i)) ->
  exists shift drop, inverse_form n A U R shift /\ inverse_form n A U U drop /\
    holds (fst (solver n a r u)) shift /\ holds (snd (solver n a r u)) drop.
Proof.
  induction n; intros a A r R u U H HA S HR HU.
  { exists 0, 0. repeat split; try apply holds_integer; exists R; (split; [intros i; lia|easy]). }
  apply both_yes in H as [Pivot H]. apply (above_zero_yes _ (A n n)) in Pivot; [|apply HA]. cbn [solver]. cbv zeta.
  set (next := solver n _ _ _).
  assert (exists shift drop,
    inverse_form n (complement n A) (fun i => U i - U n * (A n i / A n n)) (fun i => R i - R n * (A n i / A n n)) shift /\
    inverse_form n (complement n A) (fun i => U i - U n * (A n i / A n n)) (fun i => U i - U n * (A n i / A n n)) drop /\
    holds (fst next) shift /\ holds (snd next) drop) as [shift [drop [A1 [A2 [H1 H2]]]]].
  { apply IHn; auto using holds_eliminate, complement_symmetric, symmetric_less; intros; unfold Rdiv; encloses. }
  apply inverse_form_S in A1, A2; try (easy || lra). do 2 eexists. split; [exact A1|split; [exact A2|]].
  destruct next. cbn [fst snd] in *. unfold Rdiv; split; encloses.
Qed.
End Solver.

(** ** A store of the values of a function, each with the proof that it is one *)

Section Store.
Variables (T : Type) (f : list Q -> T).
Record stored := { argument : list Q; outcome : T; is_outcome : outcome = f argument }.
Definition store := PositiveMap.t stored.

Definition same_argument (x y : list Q) : {x = y} + {x <> y}.
Proof. apply list_eq_dec. decide equality; [apply Pos.eq_dec|apply Z.eq_dec]. Defined.

Definition key_of (x : list Q) :=
  fold_right (fun q key => append (Z.to_pos (Z.abs (Qnum q)))
    (append (Qden q) match Qnum q with Zpos _ => xO key | _ => xI key end)) xH x.

Definition recall x (known : store) : T * store :=
  let key := key_of x in
  let compute _ := let y := f x in (y, PositiveMap.add key (Build_stored x y (eq_refl y)) known) in
  match PositiveMap.find key known with
  | Some e => if same_argument (argument e) x then (outcome e, known) else compute tt
  | None => compute tt
  end.
Lemma recall_same x known : fst (recall x known) = f x.
Proof.
  unfold recall. destruct PositiveMap.find as [e|]; [|easy]. destruct same_argument as [<-|]; [apply is_outcome|easy].
Qed.
End Store.

(** ** Cells *)

(** The ends of a cell on one axis, and the remainder for their distance. *)
Record side := { lower : Q; upper : Q; rho : num }.
Definition cell_with (c : nat -> side) n s := fun d => if d =? n then s else c d.

Fixpoint vertices n (c : nat -> side) (rest : list Q) :=
  match n with O => [rest] | S n => vertices n c (lower (c n) :: rest) ++ vertices n c (upper (c n) :: rest) end.

Section Box.
Variable b : box_input.
Notation t := (length (observed_y b)).
Notation width := (length (low_corner b)).
Notation k := (kernel_value (box_kernel b)).

Definition real_score lift s :=
  match box_rule b with
  | BoxUCB beta => lift + direction b * constant_mean b + sqrt beta * s
  | BoxEI best xi => expected_improvement (lift + (direction b * (constant_mean b - best) - xi)) s²
  end.
Lemma real_score_convex : rising_convex real_score.
Proof.
  unfold real_score. destruct (box_rule b); [|apply improvement_convex]. intros g s _.
  exists 1, (sqrt beta), (direction b * constant_mean b). pose proof (sqrt_pos beta). repeat split; intros; lra.
Qed.

Lemma scores_moments x a : scores b x a <-> exists lift s, moments b x lift s /\ a = real_score lift s.
Proof.
  assert (E : forall shift v, real_score (direction b * shift) (sqrt v) = match box_rule b with
      | BoxUCB beta => direction b * (constant_mean b + shift) + sqrt beta * sqrt v
      | BoxEI best xi => expected_improvement (direction b * (constant_mean b + shift - best) - xi) v end).
  { intros; unfold real_score. destruct (box_rule b); [ring|].
    replace (_ + (_ - xi)) with (direction b * (constant_mean b + shift - best) - xi) by ring.
    destruct (Rle_or_lt 0 v); [now rewrite Rsqr_sqrt|]. rewrite sqrt_neg_0, Rsqr_0 by lra.
    unfold expected_improvement. repeat destruct Rlt_dec; (lra || reflexivity). }
  split.
  - intros [shift [drop [A [B ->]]]]. do 2 eexists; split; [exists shift, drop; eauto|now rewrite E].
  - intros [lift [s [[shift [drop [A [B [-> ->]]]]] ->]]]. exists shift, drop. now rewrite E.
Qed.

Definition sign_at := integer (if minimize b then -1 else 1).
Lemma holds_sign : holds sign_at (direction b).
Proof. unfold sign_at, direction. destruct minimize; encloses. Qed.

Definition box_score_at {p : Precision} lift s : num :=
  match box_rule b with
  | BoxUCB beta => lift + sign_at * exact (constant_mean b) + root (exact beta) * s
  | BoxEI best xi => enclose_ei (lift + (sign_at * (exact (constant_mean b) - exact best) - exact xi)) (squared s)
  end%num.
Lemma holds_box_score {p : Precision} a c lift s : holds a lift -> holds c s -> holds (box_score_at a c) (real_score lift s).
Proof. intros. pose proof holds_sign. unfold box_score_at, real_score. destruct (box_rule b); [|apply holds_ei]; encloses. Qed.

Context {p : Precision}.
Hypothesis stationary : is_stationary (box_kernel b) = true.

Definition value_at x y := enclose_entry [x; y] (box_kernel b) 0 1.
Lemma holds_value x y : holds (value_at x y) (k (point_of x) (point_of y)).
Proof. apply (holds_eq _ _ _ (holds_entry _ _ _ _)). now rewrite entry_value. Qed.

Definition column_at x i := value_at (nth i (observed_x b) []) x.
Definition covariances :=
  memo t (fun i => memo (S i) (fun j =>
    column_at (nth j (observed_x b) []) i + if i =? j then exact (item (noises b) i) else integer 0)%num).
Lemma holds_covariances : holds_all covariances (box_C b).
Proof. intros i j. unfold covariances, box_C. encloses; [apply holds_value|destruct (i =? j); encloses]. Qed.

Definition residuals i := (exact (item (observed_y b) i) - exact (constant_mean b))%num.
Lemma holds_residuals i : holds (residuals i) (box_residual b i).
Proof. unfold residuals, box_residual; encloses. Qed.

Definition moments_by (solve : (nat -> num) -> num * num) x :=
  let (shift, drop) := solve (column_at x) in
  (sign_at * shift, root (value_at x x - drop + exact (added_variance b)))%num.

Definition along_at n h := value_at [] (repeat 0%Q n ++ [h]).
Lemma holds_along n (h : Q) : holds (along_at n h) (along b n h).
Proof.
  apply (holds_eq _ _ _ (holds_value _ _)). unfold along.
  assert (Z : forall d, point_of [] d = 0) by (intros [|]; apply RMicromega.Q2R_0).
  f_equal; extensionality d; unfold extend; rewrite Z; [now destruct (d =? n)|]. revert d.
  induction n; intros [|d]; [easy|apply (Z d)|apply (Z O)|apply IHn].
Qed.

Definition remainder_at n (h : Q) :=
  root (integer 2 * along_at n 0 + integer 2 / integer 3 * along_at n h - integer 8 / integer 3 * along_at n (h * (1 # 2))).
Lemma half_real (q : Q) : Q2R (q * (1 # 2)) = q / 2.
Proof. rewrite Q2R_mult. unfold Q2R at 2; simpl; field. Qed.
Lemma holds_remainder n (h : Q) : holds (remainder_at n h) (remainder b n h).
Proof. unfold remainder_at, remainder. rewrite <- half_real, <- RMicromega.Q2R_0. pose proof holds_along. encloses. Qed.

Fixpoint total_remainder n (c : nat -> side) := match n with O => integer 0 | S n => (total_remainder n c + rho (c n))%num end.
Fixpoint widest n (c : nat -> side) :=
  match n with O => O | S n => let d := widest n c in if is_yes (below (rho (c d)) (rho (c n))) then n else d end.

Definition whole_box := memo width (fun d =>
  let low := item (low_corner b) d in let high := item (high_corner b) d in
  {| lower := low; upper := high; rho := remainder_at d (high - low) |}).

Section Search.
Variables (moments_at : list Q -> num * num) (norm top : num).
Notation known := (store _ moments_at).

(** A score to twelve digits settles most vertices, and costs a third as much. *)
Definition check_under lift s :=
  at_most (@box_score_at (precision_of 44) lift s) top <|> at_most (box_score_at lift s) top.

(** The answer is [No] if a vertex is over the ceiling even before it is raised. *)
Fixpoint check_vertices (l : list (list Q)) r (values : known) : answer * known :=
  match l with
  | [] => (Yes, values)
  | x :: l =>
      let found := recall _ moments_at x values in let (lift, s) := fst found in
      if is_yes (check_under (lift + norm * r) (s + r)) then check_vertices l r (snd found)
      else (check_under lift s <&> Unsure Ceiling, snd found)
  end.

(** The state holds the vertices that are known, and the number of splits that are left. *)
Fixpoint check_cell depth c (state : known * BinNums.N) : answer * (known * BinNums.N) :=
  let (a, values) := check_vertices (vertices width c []) (total_remainder width c) (fst state) in
  match a, depth, snd state with
  | Unsure _, S depth, Npos splits =>
      let d := widest width c in let low := lower (c d) in let high := upper (c d) in
      let middle := Qred ((low + high) * (1 # 2)) in let r := remainder_at d (Qred (middle - low)) in
      let (a, state) := check_cell depth (cell_with c d (Build_side low middle r)) (values, Pos.pred_N splits) in
      if is_yes a then check_cell depth (cell_with c d (Build_side middle high r)) state else (a, state)
  | _, _, _ => (a, (values, snd state))
  end.

Hypothesis noises_nonneg : forall i, 0 <= item (noises b) i.
Hypothesis added_nonneg : 0 <= added_variance b.
Hypothesis C_definite : definite t (box_C b).
Hypothesis solvable : forall r, exists z, solves t (box_C b) z r.
Variables fit ceiling : R.
Hypothesis is_fit : inverse_form t (box_C b) (box_residual b) (box_residual b) fit.
Hypothesis holds_norm : holds norm (sqrt fit).
Hypothesis holds_top : holds top ceiling.
Hypothesis holds_moments : forall x lift s, moments b (point_of x) lift s ->
  holds (fst (moments_at x)) lift /\ holds (snd (moments_at x)) s.
Notation under := (under b fit real_score ceiling).

Lemma check_under_yes a c lift s : check_under a c = Yes -> holds a lift -> holds c s -> real_score lift s <= ceiling.
Proof. intros [H|H]%otherwise_yes ? ?; apply (at_most_yes _ _ _ _ H); try assumption; now apply holds_box_score. Qed.

Lemma check_vertices_yes a r l : holds a r -> forall values, fst (check_vertices l a values) = Yes ->
  Forall (fun x => under r (point_of x)) l.
Proof.
  intros R; induction l as [|x l IH]; intros values; [constructor|]. cbn [check_vertices]. cbv zeta.
  rewrite recall_same. pose proof (holds_moments x) as M. destruct (moments_at x).
  destruct (is_yes _) eqn:E; [|now intros [_ ?]%both_yes]. constructor; [|eapply IH; eassumption].
  intros lift s [? ?]%M. apply (check_under_yes _ _ _ _ (is_yes_yes _ E)); encloses.
Qed.

Definition real_rho (c : nat -> side) d := remainder b d (upper (c d) - lower (c d)).
Definition in_cell (c : nat -> side) (x : vector) := forall d, lower (c d) <= x d <= upper (c d).

Lemma under_cell c n : forall rest x r, 0 <= r ->
  (forall d, (d < n)%nat -> lower (c d) <= x d <= upper (c d)) -> (forall d, x (n + d)%nat = point_of rest d) ->
  Forall (fun v => under (r + sum n (real_rho c)) (point_of v)) (vertices n c rest) -> under r x.
Proof.
  induction n; intros rest x r R X Rest; cbn [vertices sum].
  { intros H%Forall_inv. rewrite Rplus_0_r in H. now rewrite (functional_extensionality x _ Rest). }
  replace (r + _) with (r + real_rho c n + sum n (real_rho c)) by ring. intros [Low High]%Forall_app.
  assert (End : forall q : Q, Forall (fun v => under (r + real_rho c n + sum n (real_rho c)) (point_of v)) (vertices n c (q :: rest)) ->
      under (r + real_rho c n) (extend n x q)).
  { intros q. apply IHn; [apply Rplus_le_le_0_compat, sqrt_pos; easy|intros; rewrite extend_below; auto|].
    intros [|d]; [now rewrite Nat.add_0_r, extend_last|]. unfold extend. rewrite (proj2 (Nat.eqb_neq _ _)), Nat.add_succ_r by lia. apply Rest. }
  apply (under_between b stationary noises_nonneg added_nonneg C_definite solvable fit is_fit _ _ real_score_convex
    n x (lower (c n)) (upper (c n))); auto.
Qed.

Lemma check_cell_yes x : (forall d, x (width + d)%nat = point_of [] d) -> forall depth c state,
  fst (check_cell depth c state) = Yes -> (forall d, holds (rho (c d)) (real_rho c d)) -> in_cell c x -> under 0 x.
Proof.
  intros Rest. assert (Closed : forall c values, fst (check_vertices (vertices width c []) (total_remainder width c) values) = Yes ->
      (forall d, holds (rho (c d)) (real_rho c d)) -> in_cell c x -> under 0 x).
  { intros c values H Rho X. apply (under_cell c width []); [lra|easy|easy|]. rewrite Rplus_0_l.
    revert H. apply check_vertices_yes. induction width as [|n IH] in |- *; cbn [total_remainder sum]; encloses. }
  induction depth as [|depth IH]; intros c state; specialize (Closed c (fst state)); cbn [check_cell];
    destruct check_vertices as [[] values]; try exact Closed. destruct (snd state) as [|splits]; [exact Closed|].
  clear Closed. cbv zeta. generalize (widest width c); intros n. set (middle := Qred (_ * _)).
  assert (Middle : Q2R middle = (lower (c n) + upper (c n)) / 2) by (unfold middle; now rewrite Qred_correct, half_real, Q2R_plus).
  clearbody middle. intros H Rho X. set (r := remainder_at _ _) in H.
  assert (Half : forall (low high : Q) state, high - low = middle - lower (c n) -> low <= x n <= high ->
      fst (check_cell depth (cell_with c n (Build_side low high r)) state) = Yes -> under 0 x).
  { intros low high s E B G. apply (IH _ _ G); intros d; unfold real_rho, cell_with;
      (destruct (Nat.eqb_spec d n) as [->|]; [|apply Rho || apply X]); [|exact B].
    cbn [rho lower upper]. rewrite E, <- Q2R_minus, <- (Qred_correct (middle - _)). apply holds_remainder. }
  destruct (check_cell depth _ (values, _)) as [a s] eqn:First. destruct a; try discriminate. specialize (X n).
  destruct (Rle_or_lt (x n) middle); [eapply (Half (lower (c n)) middle); [| |now rewrite First]|apply (Half middle (upper (c n)) s); [| |exact H]]; lra.
Qed.
End Search.

Definition check_tolerance_of (c : box_claims) :=
  let (low, high) := value c in let tolerance := exact (box_tolerance b) in
  match box_rule b, log_value c with
  | BoxUCB _, _ => at_most (exact high - exact low) (tolerance * root (value_at [] []))
  | BoxEI _ _, Some (log_low, log_high) =>
      at_most (exact log_high - exact log_low) tolerance <&>
      at_most (exact high) (larger (exact low) (exponential (integer (-9980) * logarithm (integer 10))) *
                            exponential (tolerance + inverse (power (integer 2) 40)))
  | BoxEI _ _, None => No Tolerance
  end.
Lemma check_tolerance_of_yes c : check_tolerance_of c = Yes -> within_tolerance b c.
Proof.
  pose proof holds_value. unfold check_tolerance_of, within_tolerance. destruct (value c). cbv zeta.
  destruct (box_rule b); [|destruct (log_value c) as [[]|]; [|discriminate]]; intros E; [|apply both_yes in E as [E F]; split];
    [apply (at_most_yes _ _ _ _ E)..|apply (at_most_yes _ _ _ _ F)]; encloses.
Qed.
End Box.

Section Checker.
Context {p : Precision}.
Variables (b : box_input) (splits : BinNums.N) (c : box_claims).
Notation t := (length (observed_y b)).
Notation width := (length (low_corner b)).

Definition check_point (found : num * num) :=
  let x := best_point c in let a := box_score_at b (fst found) (snd found) in
  surely (length x =? width) <&>
  all width (fun d => at_most (exact (item (low_corner b) d)) (exact (item x d)) <&>
                      at_most (exact (item x d)) (exact (item (high_corner b) d))) <&>
  at_most (exact (fst (value c))) a <&>
  match log_value c with Some e => at_most (exponential (exact (fst e))) a | None => Yes end.

(** The lower of the two high ends. *)
Definition top_at :=
  let high := exact (snd (value c)) in
  match log_value c with Some e => - larger (- high) (- exponential (exact (snd e))) | None => high end%num.

Definition check_box :=
  about Sizes (perhaps (box_fits b)) <&>
  let a := covariances b in
  about (Definite t) (check_definite t a) <&>
  let solve := solver t a (residuals b) in
  let norm := root (snd (solve (residuals b))) in
  let moments_at := moments_by b solve in
  let prior := value_at b [] [] in
  about Point (check_point (moments_at (best_point c))) <&>
  about Tolerance (if is_complete c then check_tolerance_of b c else Yes) <&>
  about Ceiling (
    merely (at_most (box_score_at b (norm * root prior) (root (prior + exact (added_variance b)))) top_at) <|>
    fst (check_cell b moments_at norm top_at (60 * width) (whole_box b) (PositiveMap.empty _, splits))).

Theorem check_box_yes : check_box = Yes -> box_certified b c.
Proof.
  unfold check_box; cbv zeta. intros [Fits%about_yes%perhaps_yes [Pivots%about_yes H]%both_yes]%both_yes.
  apply both_yes in H as [Point%about_yes [Tolerance%about_yes Search%about_yes]%both_yes]. split; [easy|].
  apply andb_prop in Fits as [[[Sizes S]%andb_prop Ns]%andb_prop Added%nonneg_real].
  assert (High : length (high_corner b) = width) by (do 5 apply andb_prop in Sizes as [Sizes _]; now apply Nat.eqb_eq).
  assert (Noises : forall i, 0 <= item (noises b) i).
  { intros i; apply nonneg_real. unfold item. destruct (nth_in_or_default i (noises b) 0%Q) as [I| ->]; [|easy].
    apply (proj1 (forallb_forall _ _) Ns _ I). }
  pose proof (box_symmetric b S) as Sym. pose proof (holds_covariances b S) as HC. pose proof (holds_value b S) as HV.
  pose proof (check_definite_yes _ _ _ Pivots HC Sym) as PD. split; [easy|].
  pose proof (fun u U => holds_solver t _ _ _ _ u U Pivots HC Sym (holds_residuals b)) as Solve.
  assert (Solvable : forall r, exists z, solves t (box_C b) z r).
  { intros r. destruct (Solve (fun _ => unknown) r) as [_ [? [_ [[z [Z _]] _]]]]; [intros; encloses|now exists z]. }
  destruct (Solve _ _ (holds_residuals b)) as [_ [fit [_ [Fit [_ HF]]]]]. set (solve := solver _ _ _) in *.
  assert (Moments : forall x, exists lift s, moments b (point_of x) lift s /\
      holds (fst (moments_by b solve x)) lift /\ holds (snd (moments_by b solve x)) s).
  { intros x. destruct (Solve (column_at b x) (box_column b (point_of x))) as [shift [drop [A [B [? ?]]]]]; [intros; apply HV|].
    do 2 eexists; split; [exists shift, drop; eauto|]. unfold moments_by. destruct (solve (column_at b x)).
    pose proof (holds_sign b). cbn [fst snd] in *. split; encloses. }
  assert (Beyond : forall l d, length l = width -> (width <= d)%nat -> item l d = 0%Q) by (intros; apply nth_overflow; lia).
  unfold check_point in Point; cbv zeta in Point. parts Point; intros Length Inside Low LogLow.
  split; [easy|split; [|split; [|split; [|intros E; rewrite E in Tolerance; apply (check_tolerance_of_yes b S _ Tolerance)]]]].
  - intros d. unfold point_of. destruct (Nat.lt_ge_cases d width) as [D|D]; [|rewrite !Beyond by easy; lra].
    destruct (both_yes _ _ (all_yes _ _ Inside d D)) as [L U]. split; [apply (at_most_yes _ _ _ _ L)|apply (at_most_yes _ _ _ _ U)]; encloses.
  - destruct (Moments (best_point c)) as [lift [s [M [A B]]]]. pose proof (holds_box_score b _ _ _ _ A B).
    exists (real_score b lift s). split; [apply scores_moments; eauto|]. split; [apply (at_most_yes _ _ _ _ Low); encloses|].
    intros e E; rewrite E in LogLow. apply (at_most_yes _ _ _ _ LogLow); encloses.
  - intros x a X [lift [s [M ->]]]%scores_moments.
    assert (exists ceiling, holds top_at ceiling /\ ceiling <= snd (value c) /\
      forall e : enclosure, log_value c = Some e -> ceiling <= exp (snd e)) as [ceiling [Top [T1 T2]]].
    { unfold top_at; cbv zeta. destruct (log_value c) as [e|]; eexists; (split; [encloses|]); [|split; [lra|easy]].
      split; [|intros ? [= <-]]; unfold Rmax; destruct Rle_dec; lra. }
    enough (U : under b fit (real_score b) ceiling 0 x).
    { specialize (U _ _ M). rewrite Rmult_0_r, !Rplus_0_r in U. split; [|intros e E%T2]; lra. }
    parts Search; intros Search.
    + apply (under_everywhere b S Noises PD Solvable fit Fit _ _ (real_score_convex b) x (point_of [])).
      apply (at_most_yes _ _ _ _ Search); [apply holds_box_score; encloses|easy].
    + refine (check_cell_yes b S _ _ _ Noises Added PD Solvable fit ceiling Fit (holds_root _ _ HF) Top _ x _ _ _ _ Search _ _).
      * intros v l r [shift [drop [A [B [-> ->]]]]]. destruct (Moments v) as [? [? [[shift' [drop' [A' [B' [-> ->]]]]] ?]]].
        now rewrite (inverse_form_unique _ _ _ _ _ _ PD A A'), (inverse_form_unique _ _ _ _ _ _ PD B B').
      * intros d. specialize (X (width + d)%nat). rewrite !Beyond in X by lia. destruct d; unfold point_of; cbn [item nth]; lra.
      * intros d. unfold real_rho, whole_box. rewrite memo_same. cbn [rho lower upper]. rewrite <- Q2R_minus. now apply holds_remainder.
      * intros d. unfold whole_box. rewrite memo_same. apply X.
Qed.
End Checker.
