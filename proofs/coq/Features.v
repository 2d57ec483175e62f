(** * The posterior between two points (lemmas X5 and X6, one axis at a time)

    No feature space is built. Each fact about its norms is an inequality between quadratic forms. *)

From Coq Require Import FunctionalExtensionality.
From CertifiedGP Require Export Profiles.

Lemma cauchy_schwarz a b c : (forall x y, 0 <= x * x * a + 2 * x * y * b + y * y * c) -> b <= sqrt a * sqrt c.
Proof.
  intros H. pose proof (H 1 0). pose proof (H 0 1). rewrite <- sqrt_mult by lra.
  eapply Rle_trans; [apply Rle_abs|]. rewrite <- sqrt_Rsqr_abs. apply sqrt_le_1_alt. unfold Rsqr.
  destruct (Req_dec c 0) as [->|]; [|specialize (H c (- b)); nra].
  destruct (Req_dec b 0) as [->|]; [lra|]. specialize (H b (- (a + 1) / 2)). nra.
Qed.

Lemma dot_mixed n l a (W : matrix) c :
  dot n a (fun i => dot l (fun j => W j i) c) = dot l (fun j => dot n a (W j)) c.
Proof.
  induction l; [apply sum_zero; intros; cbn; ring|]. rewrite dot_S, <- IHl, Rmult_comm.
  apply dot_linear; intros; rewrite dot_S; ring.
Qed.

Definition glue {T} n (a b : nat -> T) i := if i <? n then a i else b (i - n)%nat.
Lemma dot_glue {T} n l (g : T -> R) xs ys u w :
  dot (l + n) (fun i => g (glue n xs ys i)) (glue n u w) = dot n (fun i => g (xs i)) u + dot l (fun j => g (ys j)) w.
Proof.
  unfold glue. induction l; cbn [Nat.add].
  - change (dot 0 _ w) with 0. rewrite Rplus_0_r. apply dot_ext; intros i I; now rewrite (proj2 (Nat.ltb_lt _ _) I).
  - rewrite !dot_S, IHl, (proj2 (Nat.ltb_ge _ _)), Nat.add_sub by lia. ring.
Qed.

Lemma entry_value X f i j : is_stationary f = true -> entry X f i j = kernel_value f (X i) (X j).
Proof.
  unfold kernel_value. induction f; cbn [is_stationary entry]; try easy; intros [A B]%andb_prop; now rewrite IHf1, IHf2.
Qed.

Lemma extend_same n (x : vector) : extend n x (x n) = x.
Proof. extensionality i. unfold extend. now destruct (Nat.eqb_spec i n) as [->|]. Qed.

(** One step of elimination solves a system of one more row. *)
Lemma inverse_form_S n A a b q : symmetric (S n) A -> A n n <> 0 ->
  inverse_form n (complement n A) (fun i => a i - a n * (A n i / A n n)) (fun i => b i - b n * (A n i / A n n)) q ->
  inverse_form (S n) A a b (q + a n * (b n / A n n)).
Proof.
  intros S Pivot [z [Z ->]]. exists (extend n z ((b n - dot n (A n) z) / A n n)).
  assert (E : forall f, dot (Datatypes.S n) f (extend n z ((b n - dot n (A n) z) / A n n)) =
      dot n (fun i => f i - f n * (A n i / A n n)) z + f n * (b n / A n n)).
  { intros f. rewrite dot_S, extend_last, (dot_ext n f _ f z) by auto using extend_below.
    rewrite (dot_comm n (fun i => _ - _)), (dot_linear n z f (A n) (fun i => _ - _) (- f n / A n n)), !(dot_comm n z);
      intros; now field. }
  split; [|now rewrite E]. intros i I. rewrite E. destruct (Nat.eq_dec i n) as [->|].
  - unfold dot; rewrite sum_zero; intros; now field.
  - rewrite (S i n) by lia. specialize (Z i ltac:(lia)). unfold complement in Z. rewrite Z. now field.
Qed.

Section Posterior.
Variable b : box_input.
Notation t := (length (observed_y b)).
Notation k := (kernel_value (box_kernel b)).
Notation C := (box_C b).
Notation column := (box_column b).
Notation added := (Q2R (added_variance b)).
Hypothesis stationary : is_stationary (box_kernel b) = true.
Hypothesis noises_nonneg : forall i, 0 <= item (noises b) i.
Hypothesis added_nonneg : 0 <= added.

Lemma value_psd n (xs : matrix) : psd n (fun i j => k (xs i) (xs j)).
Proof.
  apply (psd_ext _ (entry xs (box_kernel b))); [|intros; now apply entry_value]. apply kernel_is_psd.
  revert stationary. induction (box_kernel b); cbn; try easy; try (intros [? ?]%andb_prop; auto).
  intros H. rewrite <- RMicromega.Q2R_0. now apply Qle_Rle, Qle_bool_iff.
Qed.

Lemma value_symmetric x y : k x y = k y x.
Proof. apply (proj1 (value_psd 2 (fun i => match i with O => x | _ => y end)) 0%nat 1%nat); lia. Qed.

Lemma box_symmetric : symmetric t C.
Proof.
  intros i j _ _. unfold box_C. rewrite value_symmetric, (Nat.eqb_sym j). now destruct (Nat.eqb_spec i j) as [->|].
Qed.

Lemma value_diagonal x y : k x x = k y y.
Proof.
  assert (D : forall x scales, squared_distance (fun i => match i with O => x | _ => x end) scales 0 1 = 0).
  { unfold squared_distance; induction scales as [|d l IH]; [easy|]. cbn [fold_right]. rewrite IH. unfold Rsqr, Rdiv; ring. }
  revert stationary. unfold kernel_value. induction (box_kernel b) as [| | | | | |f F g G|f F g G]; cbn [is_stationary entry];
    rewrite ?D; try easy; intros [? ?]%andb_prop; now rewrite F, G.
Qed.

Hypothesis C_definite : definite t C.
Hypothesis solvable : forall r, exists z, solves t C z r.
Variable fit : R.
Hypothesis is_fit : inverse_form t C (box_residual b) (box_residual b) fit.

(** Lemma X5, for the combination of l points with the weights c. Its drop is between 0 and its prior variance,
    and its shift is at most the root of the fit times its prior standard deviation. *)
Lemma combination l (ys w : matrix) z c :
  (forall j, solves t C (w j) (column (ys j))) -> solves t C z (box_residual b) ->
  let prior := form l (fun i j => k (ys i) (ys j)) c in
  0 <= form l (fun i j => dot t (column (ys i)) (w j)) c <= prior /\
  dot l (fun j => dot t (column (ys j)) z) c <= sqrt fit * sqrt prior.
Proof.
  intros W Z prior. set (wc := fun i => dot l (fun j => w j i) c). set (kc := fun i => dot l (fun j => column (ys j) i) c).
  assert (S : solves t C wc kc) by (intros i I; unfold wc; rewrite dot_mixed; apply dot_ext; intros; now try apply W).
  assert (K : forall u, dot t kc u = dot l (fun j => dot t (column (ys j)) u) c).
  { intros; unfold kc; rewrite dot_comm, dot_mixed. apply dot_ext; auto using dot_comm. }
  replace (form l (fun i j => dot t _ _) c) with (dot t kc wc).
  2: { rewrite K, dot_comm. apply dot_ext; [easy|]. intros; apply dot_mixed. }
  assert (Bordered : forall u, 0 <= form t C u + 2 * dot t kc u + prior).
  { intros u. pose proof (proj2 (value_psd (l + t) (glue t (box_site b) ys)) (glue t u c)) as H.
    set (G := fun x => dot t (fun j => k x (box_site b j)) u + 1 * dot l (fun j => k x (ys j)) c).
    unfold form in H. rewrite dot_comm, (dot_ext _ _ _ (fun i => G (glue t (box_site b) ys i)) (glue t u c)), dot_glue in H;
      [|intros; unfold G; rewrite (dot_glue t l (k _)); ring|easy].
    rewrite (dot_comm t), (dot_comm l) in H. unfold G in H.
    rewrite (dot_linear t u (fun i => dot t (fun j => k (box_site b i) (box_site b j)) u) kc _ 1) in H by easy.
    rewrite (dot_linear l c (fun j => dot t (column (ys j)) u) (fun i => dot l (fun j => k (ys i) (ys j)) c) _ 1) in H.
    2: { intros; f_equal. apply dot_ext; [intros; apply value_symmetric|easy]. }
    rewrite (dot_comm l c), <- K, (dot_comm t u kc) in H.
    rewrite (form_linear t (fun i j => k (box_site b i) (box_site b j)) (fun i j => item (noises b) i * basis i j) C 1).
    2: { intros; unfold box_C, basis. rewrite (Nat.eqb_sym j). destruct (i =? j); ring. }
    assert (0 <= form t (fun i j => item (noises b) i * basis i j) u); [|unfold prior, form in *; lra].
    unfold form. rewrite (dot_ext t u _ u (fun i => item (noises b) i * u i)); [|easy|].
    - apply sum_nonneg; intros i. specialize (noises_nonneg i). pose proof (Rle_0_sqr (u i)). unfold Rsqr in *; nra.
    - intros i I. rewrite <- (dot_basis t u i I). apply sum_scale; intros; ring. }
  assert (Mixed : forall x y, form t C (fun i => (0 + x * z i) + y * wc i) = x * x * fit + 2 * x * y * dot t kc z + y * y * dot t kc wc).
  { intros. rewrite (form_shift _ _ _ _ kc), (form_shift _ _ (fun _ => 0) _ (box_residual b)), form_zero by (easy || apply C_definite).
    rewrite (dot_linear t kc (fun _ => 0) z _ x) by easy.
    rewrite (inverse_form_unique _ _ _ _ _ _ C_definite is_fit (ex_intro _ z (conj Z eq_refl))).
    assert (E : forall a, dot t a (fun _ => 0) = 0) by (intros; apply sum_zero; intros; ring). rewrite !E; ring. }
  assert (Nonneg : forall x y, 0 <= x * x * fit + 2 * x * y * dot t kc z + y * y * dot t kc wc)
    by (intros; rewrite <- Mixed; apply (definite_psd _ _ C_definite)).
  assert (Upper : dot t kc wc <= prior).
  { specialize (Bordered (fun i => (0 + 0 * z i) + -1 * wc i)).
    rewrite Mixed, (sum_scale t (fun i => kc i * wc i) _ (-1) : _ -> dot t kc (fun i => (0 + 0 * z i) + -1 * wc i) = _) in Bordered
      by (intros; ring). fold (dot t kc wc) in Bordered. lra. }
  split; [specialize (Nonneg 0 1); lra|]. rewrite <- K. eapply Rle_trans; [apply (cauchy_schwarz _ _ _ Nonneg)|].
  apply Rmult_le_compat_l; [apply sqrt_pos|now apply sqrt_le_1_alt].
Qed.

(** The lift and the standard deviation at x. *)
Definition moments x lift s := exists shift drop,
  inverse_form t C (column x) (box_residual b) shift /\ inverse_form t C (column x) (column x) drop /\
  lift = direction b * shift /\ s = sqrt (k x x - drop + added).

Lemma moments_of x z w : solves t C z (box_residual b) -> solves t C w (column x) -> forall lift s,
  moments x lift s <-> lift = direction b * dot t (column x) z /\ s = sqrt (k x x - dot t (column x) w + added).
Proof.
  intros Z W lift s. assert (A : inverse_form t C (column x) (box_residual b) (dot t (column x) z)) by now exists z.
  assert (B : inverse_form t C (column x) (column x) (dot t (column x) w)) by now exists w.
  split; [|intros; do 2 eexists; eauto]. intros [shift [drop [A' [B' H]]]].
  now rewrite (inverse_form_unique _ _ _ _ _ _ C_definite A A'), (inverse_form_unique _ _ _ _ _ _ C_definite B B').
Qed.

(** Lemma X8. *)
Lemma moments_bounded x lift s : moments x lift s -> lift <= sqrt fit * sqrt (k x x) /\ 0 <= s <= sqrt (k x x + added).
Proof.
  destruct (solvable (box_residual b)) as [z Z], (solvable (column x)) as [w W]. intros [-> ->]%(moments_of _ _ _ Z W).
  destruct (combination 1 (fun _ => x) (fun _ => w) z (fun _ => direction b) (fun _ => W) Z) as [Drop Shift].
  unfold form in *. set (d := dot t (column x) w) in *. set (e := dot t (column x) z) in *. unfold dot in *; cbn [sum] in *.
  replace (sqrt (0 + _)) with (sqrt (k x x)) in Shift by (f_equal; unfold direction; destruct minimize; ring).
  split; [lra|split; [apply sqrt_pos|apply sqrt_le_1_alt]]. unfold direction in Drop; destruct minimize; lra.
Qed.

(** The moments at x are at most the interpolation of those at v and v', raised by the remainder. *)
Lemma interpolation x v v' l lift s : 0 <= l <= 1 -> moments x lift s ->
  let rho := sqrt (k x x + (1 - l)² * k v v + l² * k v' v' + 2 * l * (1 - l) * k v v' - 2 * (1 - l) * k x v - 2 * l * k x v') in
  exists lift0 s0 lift1 s1, moments v lift0 s0 /\ moments v' lift1 s1 /\
    lift <= (1 - l) * lift0 + l * lift1 + sqrt fit * rho /\ s <= (1 - l) * s0 + l * s1 + rho.
Proof.
  intros L H rho. destruct (solvable (box_residual b)) as [z Z].
  destruct (solvable (column x)) as [w W], (solvable (column v)) as [w0 W0], (solvable (column v')) as [w1 W1].
  apply (moments_of _ _ _ Z W) in H as [-> ->]. do 4 eexists.
  split; [apply (moments_of _ _ _ Z W0); split; reflexivity|]. split; [apply (moments_of _ _ _ Z W1); split; reflexivity|].
  pose (three := fun (T : Type) (a b c : T) i => match i with O => a | 1%nat => b | _ => c end).
  assert (Ws : forall j, solves t C (three _ w w0 w1 j) (column (three _ x v v' j))) by now intros [|[|]].
  pose proof (fun p q r => combination 3 _ _ z (three _ p q r) Ws Z) as H. cbv zeta in H. unfold form in H.
  assert (Dot : forall a c, dot 3 a c = a 0%nat * c 0%nat + a 1%nat * c 1%nat + a 2%nat * c 2%nat) by (intros; cbn; ring).
  setoid_rewrite Dot in H. setoid_rewrite Dot in H. cbn [three] in H. clear Ws Dot three.
  rewrite (value_symmetric v x), (value_symmetric v' x), (value_symmetric v' v) in H.
  rewrite (solves_swap _ _ _ _ _ _ box_symmetric W0 W), (solves_swap _ _ _ _ _ _ box_symmetric W1 W),
    (solves_swap _ _ _ _ _ _ box_symmetric W1 W0) in H.
  split.
  - destruct (H (direction b) (- (1 - l) * direction b) (- l * direction b)) as [_ Shift].
    replace (sqrt (_ + _)) with rho in Shift by (unfold rho, Rsqr, direction; f_equal; destruct minimize; ring). lra.
  - (* the posterior covariances, with the added variance *)
    set (xx := k x x - _ + added). set (vv := k v v - _ + added). set (uu := k v' v' - _ + added).
    set (xv := k x v - dot t (column x) w0 + added). set (xu := k x v' - dot t (column x) w1 + added).
    set (vu := k v v' - dot t (column v) w1 + added).
    assert (Q : forall p q r, 0 <= p * p * xx + q * q * vv + r * r * uu + 2 * (p * q * xv + p * r * xu + q * r * vu)).
    { intros p q r. destruct (H p q r) as [[_ U] _]. pose proof (Rmult_le_pos _ _ added_nonneg (Rle_0_sqr (p + q + r))).
      unfold xx, vv, uu, xv, xu, vu, Rsqr in *; lra. }
    set (ee := xx + (1 - l)² * vv + l² * uu + 2 * (- (1 - l) * xv - l * xu + (1 - l) * l * vu)).
    assert (E : sqrt ee <= rho).
    { apply sqrt_le_1_alt. destruct (H 1 (- (1 - l)) (- l)) as [[U _] _]. unfold ee, xx, vv, uu, xv, xu, vu, Rsqr; lra. }
    clear H. clearbody xx vv uu xv xu vu rho.
    assert (xv <= sqrt xx * sqrt vv) by (apply cauchy_schwarz; intros p q; specialize (Q p q 0); lra).
    assert (xu <= sqrt xx * sqrt uu) by (apply cauchy_schwarz; intros p q; specialize (Q p 0 q); lra).
    assert (xx - (1 - l) * xv - l * xu <= sqrt xx * sqrt ee)
      by (apply cauchy_schwarz; intros p q; specialize (Q (p + q) (- (1 - l) * q) (- l * q)); unfold ee, Rsqr; lra).
    pose proof (sqrt_sqrt xx ltac:(specialize (Q 1 0 0); lra)).
    assert (B : sqrt xx * sqrt xx <= sqrt xx * ((1 - l) * sqrt vv + l * sqrt uu + sqrt ee)) by (clear Q; clearbody ee; nra).
    destruct (sqrt_pos xx) as [Pos| <-]; [apply Rmult_le_reg_l in B; lra|].
    pose proof (Rmult_le_pos (1 - l) _ ltac:(lra) (sqrt_pos vv)). pose proof (Rmult_le_pos l _ ltac:(lra) (sqrt_pos uu)).
    pose proof (sqrt_pos ee); lra.
Qed.

(** ** From the vertices to the cell *)

Variables (A : R -> R -> R) (ceiling : R).
Hypothesis convex : rising_convex A.

(** The score at x stays under the ceiling when its moments are raised by the remainder r. *)
Definition under r x := forall lift s, moments x lift s -> A (lift + sqrt fit * r) (s + r) <= ceiling.

Definition along n h := k (extend n (point_of []) 0) (extend n (point_of []) h).
Definition remainder n h := sqrt (2 * along n 0 + 2 / 3 * along n h - 8 / 3 * along n (h / 2)).

Lemma under_between n x low high r : 0 <= r -> low <= x n <= high ->
  under (r + remainder n (high - low)) (extend n x low) -> under (r + remainder n (high - low)) (extend n x high) -> under r x.
Proof.
  intros R X Low High lift s H. assert (exists l, 0 <= l <= 1 /\ x n = low + l * (high - low)) as [l [L E]].
  { destruct (Req_dec high low); [exists 0; lra|]. exists ((x n - low) / (high - low)).
    assert (E : (x n - low) / (high - low) * (high - low) = x n - low) by (field; lra). repeat split; nra. }
  destruct (interpolation x (extend n x low) (extend n x high) l _ _ L H) as [g0 [s0 [g1 [s1 [M0 [M1 B]]]]]].
  set (rho := sqrt (_ - _)) in B. assert (Rho : rho <= remainder n (high - low)).
  { destruct (along_axis _ n stationary) as [g [G K]]. unfold rho, remainder, along.
    pose proof (fun q => K x (x n) q) as Kx. rewrite extend_same in Kx. pose proof (Kx (x n)) as Kxx. rewrite extend_same in Kxx.
    rewrite Kxx, !Kx, !K, !Rminus_eq_0, Rsqr_0, E.
    replace (low - high)² with (high - low)² by (unfold Rsqr; ring).
    replace (0 - (high - low))² with (high - low)² by (unfold Rsqr; ring).
    replace (0 - (high - low) / 2)² with ((high - low)² / 4) by (unfold Rsqr; field).
    replace (low + l * (high - low) - low)² with (l² * (high - low)²) by (unfold Rsqr; ring).
    replace (low + l * (high - low) - high)² with ((1 - l)² * (high - low)²) by (unfold Rsqr; ring).
    eapply Rle_trans; [|apply (remainder_bound g l _ G L (Rle_0_sqr _))]. right; f_equal; ring. }
  assert (0 <= rho) by apply sqrt_pos. clearbody rho. set (full := remainder _ _) in *. clearbody full.
  destruct (moments_bounded _ _ _ H) as [_ [S _]], (moments_bounded _ _ _ M0) as [_ [S0 _]], (moments_bounded _ _ _ M1) as [_ [S1 _]].
  destruct (convex (lift + sqrt fit * r) (s + r) ltac:(lra)) as [a [c [e [Ha [Hc [-> Plane]]]]]].
  pose proof (Rle_trans _ _ _ (Plane _ (s0 + (r + full)) ltac:(lra)) (Low _ _ M0)) as U0.
  pose proof (Rle_trans _ _ _ (Plane _ (s1 + (r + full)) ltac:(lra)) (High _ _ M1)) as U1.
  apply (Rmult_le_compat_l (1 - l)) in U0; [|lra]. apply (Rmult_le_compat_l l) in U1; [|lra].
  pose proof (Rmult_le_compat_l _ _ _ (sqrt_pos fit) Rho).
  pose proof (Rmult_le_compat_l a lift ((1 - l) * g0 + l * g1 + sqrt fit * full) Ha ltac:(lra)).
  pose proof (Rmult_le_compat_l c s ((1 - l) * s0 + l * s1 + full) Hc ltac:(lra)). lra.
Qed.

Lemma under_everywhere x y : A (sqrt fit * sqrt (k y y)) (sqrt (k y y + added)) <= ceiling -> under 0 x.
Proof.
  rewrite (value_diagonal y x). intros U lift s [G S]%moments_bounded.
  destruct (convex (lift + sqrt fit * 0) (s + 0) ltac:(lra)) as [a [c [e [Ha [Hc [-> Plane]]]]]].
  specialize (Plane (sqrt fit * sqrt (k x x)) _ (sqrt_pos (k x x + added))). nra.
Qed.
End Posterior.
