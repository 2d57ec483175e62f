(** * Convexity: of a stationary kernel in the squared distance along an axis, and of expected improvement *)

Set Warnings "-ambiguous-paths".
From Coquelicot Require Import Coquelicot.
From CertifiedGP Require Import Gaussian.
From CertifiedGP Require Export BoxStatement Kernels.

(** g is not negative, and lies above a falling tangent at each positive point. *)
Definition profile (g : R -> R) :=
  (forall s, 0 <= s -> 0 <= g s) /\ forall a, 0 < a -> exists c, 0 <= c /\ forall s, 0 <= s -> g a - c * (s - a) <= g s.

Lemma profile_constant c : 0 <= c -> profile (fun _ => c).
Proof. split; [easy|]. exists 0; split; intros; lra. Qed.

Lemma profile_scale c g : 0 <= c -> profile g -> profile (fun s => g (c * s)).
Proof.
  intros Hc [Pos T]. split; [intros; apply Pos; nra|]. intros a A. destruct Hc as [Hc| <-].
  - destruct (T (c * a)) as [e [E B]]; [nra|]. exists (e * c); split; [nra|]. intros s S. specialize (B (c * s)); nra.
  - exists 0; split; intros; rewrite ?Rmult_0_l; lra.
Qed.

Lemma profile_add g h : profile g -> profile h -> profile (fun s => g s + h s).
Proof.
  intros [Pg Tg] [Ph Th]. split; [intros; apply Rplus_le_le_0_compat; auto|]. intros a A.
  destruct (Tg a A) as [c [? Bg]], (Th a A) as [e [? Bh]]. exists (c + e); split; [lra|].
  intros s S. specialize (Bg s S); specialize (Bh s S); lra.
Qed.

Lemma profile_mul g h : profile g -> profile h -> profile (fun s => g s * h s).
Proof.
  intros [Pg Tg] [Ph Th]. split; [intros; apply Rmult_le_pos; auto|]. intros a A.
  destruct (Tg a A) as [c [? Bg]], (Th a A) as [e [? Bh]].
  pose proof (Pg a ltac:(lra)). pose proof (Ph a ltac:(lra)). exists (c * h a + e * g a); split; [nra|].
  intros s S. specialize (Bg s S); specialize (Bh s S); specialize (Pg s S); specialize (Ph s S).
  set (d := s - a) in *. clearbody d. assert (0 <= c * e * (d * d)) by (apply Rmult_le_pos; nra).
  destruct (Rle_or_lt 0 (g a - c * d)).
  - assert ((g a - c * d) * (h a - e * d) <= g s * h s) by nra. lra.
  - assert (0 <= e * d) by (assert (0 <= d) by nra; nra). nra.
Qed.

Lemma profile_exp : profile (fun s => exp (- s)).
Proof.
  split; [left; apply exp_pos|]. intros a _. pose proof (exp_pos (- a)). exists (exp (- a)); split; [lra|].
  intros s _. replace (- s) with (- a + (a - s)) by ring. rewrite exp_plus. pose proof (exp_ineq1_le (a - s)); nra.
Qed.

Lemma profile_reciprocal : profile (fun s => / (1 + s)).
Proof.
  split; [left; apply Rinv_0_lt_compat; lra|]. intros a A. exists (/ (1 + a))²; split; [apply Rle_0_sqr|]. intros s S.
  assert (H : 0 <= ((s - a) / (1 + a))² / (1 + s)) by (apply Rdiv_le_0_compat; [apply Rle_0_sqr|lra]).
  apply Rminus_le_0. eapply Rle_trans; [exact H|]. right; unfold Rsqr; field; lra.
Qed.

Lemma between_points (f g : R -> R) a z : (forall t, is_derive f t (g t)) ->
  exists c, (a <= c <= z \/ z <= c <= a) /\ f z - f a = g c * (z - a).
Proof.
  intros H. destruct (MVT_gen f a z g) as [c [B E]]; [easy| |].
  - intros; apply continuity_pt_filterlim, (ex_derive_continuous f). eexists; apply H.
  - exists c; split; [|easy]. revert B. unfold Rmin, Rmax. destruct Rle_dec; lra.
Qed.

Lemma profile_matern p : profile (fun s => matern p (sqrt s)).
Proof.
  assert (Pos : forall p z, 0 <= z -> 0 <= matern p z).
  { intros q z Z. destruct (matern_decay q 0) as [c B]. specialize (B z Z). rewrite pow_O in B; lra. }
  induction p as [|p [_ IH]]; (split; [intros; apply Pos, sqrt_pos|]); intros a A;
    pose proof (sqrt_lt_R0 a A) as Root; pose proof (sqrt_sqrt a ltac:(lra)) as Ea.
  - destruct (proj2 profile_exp _ Root) as [c [Hc B]]. exists (c / (2 * sqrt a)).
    assert (W : 0 <= c / (2 * sqrt a)) by (apply Rdiv_le_0_compat; lra). split; [easy|]. intros s S.
    specialize (B _ (sqrt_pos s)). pose proof (sqrt_sqrt s S). pose proof (Rle_0_sqr (sqrt s - sqrt a)) as Q.
    replace c with (c / (2 * sqrt a) * (2 * sqrt a)) in B by (field; lra). set (w := c / _) in *.
    assert (2 * sqrt a * (sqrt s - sqrt a) <= s - a) by (unfold Rsqr in Q; lra). cbn [matern]. nra.
  - assert (Falls : forall y z, 0 <= y <= z -> matern p z <= matern p y).
    { intros y z [Y [L| ->]]; [|lra]. destruct (IH (z * z)) as [c [Hc B]]; [nra|]. specialize (B (y * y) ltac:(nra)).
      rewrite !sqrt_square in B by lra. assert (y * y - z * z <= 0) by nra. nra. }
    pose proof (pos_INR p). assert (W : 0 < / (2 * INR p + 1)) by (apply Rinv_0_lt_compat; lra).
    pose proof (Pos p _ (sqrt_pos a)). set (c := matern p (sqrt a) * / (2 * INR p + 1) / 2).
    exists c; split; [unfold c; nra|]. intros s S. pose proof (sqrt_pos s).
    destruct (between_points (fun z => matern (Datatypes.S p) z + c * (z * z))
      (fun z => z * / (2 * INR p + 1) * (matern p (sqrt a) - matern p z)) (sqrt a) (sqrt s)) as [z [B E]].
    { intros z. destruct (matern_slope p z) as [_ [_ [_ D]]]. set (g := matern (Datatypes.S p)) in *.
      assert (Ec : c = matern p (sqrt a) * / (2 * INR p + 1) / 2) by easy. clearbody g c.
      auto_derive; [eexists; eassumption|]. rewrite (Derive_is g _ _ D), Ec. field; lra. }
    rewrite Ea, sqrt_sqrt, Rmult_assoc in E by easy. set (w := z * / _) in *. assert (0 <= w) by (unfold w; nra).
    assert (0 <= (matern p (sqrt a) - matern p z) * (sqrt s - sqrt a)); [|nra].
    destruct B; [pose proof (Falls (sqrt a) z ltac:(lra))|pose proof (Falls z (sqrt a) ltac:(lra))]; nra.
Qed.

(** Between two points that differ in one column, the kernel is a profile of the squared gap. *)
Lemma along_axis f n : is_stationary f = true ->
  exists g, profile g /\ forall x p q, kernel_value f (extend n x p) (extend n x q) = g (p - q)².
Proof.
  assert (D : forall scales, exists c, 0 <= c /\ forall x p q,
      squared_distance (fun i => match i with O => extend n x p | _ => extend n x q end) scales 0 1 = c * (p - q)²).
  { induction scales as [|[d l] scales [c [Hc E]]]; [exists 0; split; intros; cbn; lra|].
    pose proof (Rle_0_sqr (/ l)). exists (c + if (d =? n)%nat then (/ l)² else 0).
    split; [destruct (d =? n)%nat; lra|]. intros x p q. specialize (E x p q). unfold squared_distance in *.
    cbn [fold_right fst snd]. rewrite E. unfold extend, Rsqr, Rdiv. destruct (d =? n)%nat; ring. }
  unfold kernel_value. induction f; cbn [is_stationary entry]; intros H; try discriminate.
  - exists (fun _ => c); split; [|easy]. apply profile_constant.
    rewrite <- RMicromega.Q2R_0. now apply Qle_Rle, Qle_bool_iff.
  - destruct (D scales) as [c [Hc E]]. eexists; split; [apply (profile_scale (c / 2) _ ltac:(lra) profile_exp)|].
    intros; rewrite E; cbv beta; f_equal; lra.
  - destruct (D scales) as [c [Hc E]]. pose proof (pos_INR p).
    eexists; split; [apply (profile_scale ((2 * INR p + 1) * c) _ ltac:(nra) (profile_matern p))|].
    intros; now rewrite E, <- Rmult_assoc.
  - destruct (D scales) as [c [Hc E]]. destruct alpha; [exists (fun _ => 1); split; [apply profile_constant; lra|easy]|].
    assert (W : 0 <= c / (2 * INR (S alpha))) by (apply Rdiv_le_0_compat; [easy|rewrite S_INR; pose proof (pos_INR alpha); lra]).
    revert W. generalize (2 * INR (S alpha)); intros w W. exists (fun s => (/ (1 + c / w * s)) ^ S alpha). split.
    + induction (S alpha) as [|l IH]; [apply (profile_constant 1); lra|].
      apply (profile_mul _ _ (profile_scale _ _ W profile_reciprocal) IH).
    + intros; rewrite E. do 3 f_equal. unfold Rdiv; ring.
  - apply andb_prop in H as [[g [G Eg]]%IHf1 [h [H Eh]]%IHf2].
    eexists; split; [apply (profile_add _ _ G H)|]. intros; now rewrite Eg, Eh.
  - apply andb_prop in H as [[g [G Eg]]%IHf1 [h [H Eh]]%IHf2].
    eexists; split; [apply (profile_mul _ _ G H)|]. intros; now rewrite Eg, Eh.
Qed.

(** The remainder on one axis. On the left is ‖ψ(x) - (1 - l) ψ(v) - l ψ(v')‖, where x is the fraction l of the
    way from v to v', and their squared distance is h. *)
Lemma remainder_bound g l h : profile g -> 0 <= l <= 1 -> 0 <= h ->
  sqrt ((1 + (1 - l)² + l²) * g 0 + 2 * l * (1 - l) * g h - 2 * (1 - l) * g (l² * h) - 2 * l * g ((1 - l)² * h))
  <= sqrt (2 * g 0 + 2 / 3 * g h - 8 / 3 * g (h / 4)).
Proof.
  intros [_ T] L H. set (u := l * (1 - l)). destruct (Req_dec (u * h) 0) as [Z|Z].
  { rewrite sqrt_neg_0; [apply sqrt_pos|]. right. unfold Rsqr.
    apply Rmult_integral in Z as [[->|E]%Rmult_integral| ->]; [|replace l with 1 by lra|];
      rewrite ?Rminus_0_r, ?Rminus_eq_0, ?Rmult_0_l, ?Rmult_0_r, ?Rmult_1_l; ring. }
  assert (U : 0 <= u <= 1 / 4) by (unfold u; pose proof (Rle_0_sqr (l - 1 / 2)); unfold Rsqr in *; nra).
  assert (UH : 0 < u * h) by nra. assert (0 < h) by nra. apply sqrt_le_1_alt.
  assert (Jensen : g (u * h) <= (1 - l) * g (l² * h) + l * g ((1 - l)² * h)).
  { destruct (T _ UH) as [c [_ B]].
    pose proof (Rmult_le_compat_l (1 - l) _ _ ltac:(lra) (B _ (Rmult_le_pos _ _ (Rle_0_sqr l) H))).
    pose proof (Rmult_le_compat_l l _ _ ltac:(lra) (B _ (Rmult_le_pos _ _ (Rle_0_sqr (1 - l)) H))).
    unfold u, Rsqr in *; lra. }
  destruct (T (h / 4) ltac:(lra)) as [c [_ B]]. pose proof (B (u * h) ltac:(lra)).
  pose proof (Rmult_le_compat_l u _ _ ltac:(lra) (B 0 ltac:(lra))).
  pose proof (Rmult_le_compat_l (1 / 3 - u) _ _ ltac:(lra) (B h H)). unfold u, Rsqr in *; lra.
Qed.

(** ** Scores *)

(** A function of a lift and a standard deviation is the largest of some planes that rise with both. *)
Definition rising_convex (A : R -> R -> R) := forall g s, 0 <= s -> exists a b c, 0 <= a /\ 0 <= b /\
  A g s = a * g + b * s + c /\ forall g' s', 0 <= s' -> a * g' + b * s' + c <= A g' s'.

Lemma Phi_range u : 0 <= Phi u <= 1.
Proof.
  assert (H : forall x, 0 <= x -> 0 <= Phi x <= 1).
  { intros x X. pose proof (Phi_tail x X). pose proof (Rle_0_sqr x).
    pose proof (exp_mono (- (x² / 2)) 0 ltac:(lra)) as E. rewrite exp_0 in E. lra. }
  destruct (Rle_or_lt 0 u); [auto|]. specialize (H (- u)). rewrite Phi_odd in H; lra.
Qed.

Lemma improvement_tangent u w : w * Phi u + phi u <= phi w + w * Phi w.
Proof.
  destruct (between_points (fun z => phi z + z * Phi z) Phi u w) as [c [B E]].
  { intros z. generalize (phi_slope z) (Phi_slope z). generalize phi Phi; intros f g A B.
    auto_derive; [repeat split; eexists; eassumption|]. rewrite (Derive_is f _ _ A), (Derive_is g _ _ B); ring. }
  destruct (between_points Phi phi u c Phi_slope) as [z [_ F]]. pose proof (phi_bounds z).
  assert (0 <= (c - u) * (w - u)) by (destruct B; nra). assert (0 <= (Phi c - Phi u) * (w - u)) by (rewrite F; nra). lra.
Qed.

Lemma improvement_nonneg w : 0 <= phi w + w * Phi w.
Proof.
  destruct (Rle_or_lt 0 w); [pose proof (phi_bounds w); pose proof (Phi_range w); nra|].
  pose proof (repeated_nonneg 2 (- w) ltac:(lra)) as T. simpl in T. rewrite phi_even, Phi_odd in T; lra.
Qed.

Lemma improvement_convex offset : rising_convex (fun g s => expected_improvement (g + offset) s²).
Proof.
  assert (Cases : forall g s, 0 <= s -> s = 0 /\ expected_improvement g s² = Rmax g 0 \/
      exists w, 0 < s /\ g = w * s /\ expected_improvement g s² = s * (phi w + w * Phi w)).
  { intros g s S. unfold expected_improvement. rewrite sqrt_Rsqr by easy. unfold Rsqr.
    destruct Rlt_dec; [right; exists (g / s); repeat split; [|field]|left; split; [|easy]]; nra. }
  intros g s S. destruct (Cases (g + offset) s S) as [[-> ->]|[u [_ [E ->]]]].
  - set (a := if Rle_dec (g + offset) 0 then 0 else 1). exists a, 0, (a * offset).
    repeat split; try (unfold a, Rmax; destruct Rle_dec; lra). intros g' s' S'.
    assert (0 <= expected_improvement (g' + offset) s'² /\ g' + offset <= expected_improvement (g' + offset) s'²);
      [|unfold a; destruct Rle_dec; lra].
    destruct (Cases (g' + offset) s' S') as [[_ ->]|[w [_ [E ->]]]]; [split; [apply Rmax_r|apply Rmax_l]|].
    pose proof (improvement_nonneg w). pose proof (improvement_nonneg (- w)) as T. rewrite phi_even, Phi_odd in T. nra.
  - pose proof (Phi_range u). pose proof (phi_bounds u). exists (Phi u), (phi u), (Phi u * offset).
    repeat split; try lra; [replace g with (u * s - offset) by lra; ring|]. intros g' s' S'.
    destruct (Cases (g' + offset) s' S') as [[-> ->]|[w [_ [E' ->]]]]; [unfold Rmax; destruct Rle_dec; nra|].
    pose proof (improvement_tangent u w). replace g' with (w * s' - offset) by lra. nra.
Qed.
