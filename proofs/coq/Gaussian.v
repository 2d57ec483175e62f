(** * The Gaussian integral Φ: a series near 0 and a continued fraction in the tails (lemma N10) *)

Set Warnings "-ambiguous-paths".
From Coquelicot Require Import Coquelicot.
From CertifiedGP Require Import Kernels.

Lemma root_two_pi : 1 < sqrt (2 * PI).
Proof. rewrite <- sqrt_1 at 1. apply sqrt_lt_1_alt. pose proof PI2_1; lra. Qed.

Lemma exp_mono x y : x <= y -> exp x <= exp y.
Proof. intros [H| ->]; [left; now apply exp_increasing|lra]. Qed.

Lemma phi_bounds x : 0 < phi x <= exp (- (x² / 2)).
Proof.
  pose proof root_two_pi. pose proof (exp_pos (- (x² / 2))).
  split; [apply Rdiv_lt_0_compat|apply Rle_div_l]; nra.
Qed.

Lemma phi_even x : phi (- x) = phi x.
Proof. unfold phi. now rewrite <- Rsqr_neg. Qed.

Lemma phi_slope x : is_derive phi x (- x * phi x).
Proof. pose proof root_two_pi. unfold phi, Rsqr. auto_derive; [easy|]. unfold Rdiv; field; lra. Qed.

Lemma phi_continuous x : continuous phi x.
Proof. apply (ex_derive_continuous phi). eexists; apply phi_slope. Qed.

Lemma phi_integrable a b : ex_RInt phi a b.
Proof. apply (ex_RInt_continuous phi). intros; apply phi_continuous. Qed.

Lemma Phi_slope x : is_derive Phi x (phi x).
Proof.
  unfold Phi. auto_derive; [|ring]. split; [apply phi_integrable|split; [|easy]].
  apply filter_forall; intros. apply continuity_pt_filterlim, phi_continuous.
Qed.

Lemma Phi_0 : Phi 0 = 1 / 2.
Proof. unfold Phi. rewrite RInt_point. unfold zero; simpl; ring. Qed.

Lemma mean_value (f g : R -> R) x : (forall t, is_derive f t (g t)) ->
  exists c, c² <= x² /\ f x - f 0 = g c * x.
Proof.
  intros H. destruct (MVT_gen f 0 x g) as [c [B E]]; [easy| |].
  - intros; apply continuity_pt_filterlim, (ex_derive_continuous f). eexists; apply H.
  - exists c; split; [|lra]. revert B. unfold Rmin, Rmax, Rsqr. destruct Rle_dec; nra.
Qed.

Lemma flat (f : R -> R) x : (forall t, is_derive f t 0) -> f x = f 0.
Proof. intros H. destruct (mean_value f _ x H) as [c [_ E]]. lra. Qed.

Lemma Phi_odd x : Phi (- x) = 1 - Phi x.
Proof.
  assert (E : Phi (- x) + Phi x = Phi (- 0) + Phi 0); [|rewrite Ropp_0, Phi_0 in E; lra].
  apply (flat (fun x => Phi (- x) + Phi x)); intros t. auto_derive; [repeat split; eexists; apply Phi_slope|].
  rewrite !(Derive_is _ _ _ (Phi_slope _)), phi_even; ring.
Qed.

(** ** Φ tends to 1, because (Φ(x) - 1/2)² + G(x)/π is constant *)

Definition under x t := exp (- (x² / 2) + - ((x * t)² / 2)) / (1 + t * t).
Definition G x : R := RInt (under x) 0 1.

Lemma under_integrable x : ex_RInt (under x) 0 1.
Proof.
  apply (ex_RInt_continuous (under x)); intros t _. apply (ex_derive_continuous (under x)).
  unfold under, Rsqr. auto_derive; nra.
Qed.

Lemma under_slope x t : is_derive (fun x => under x t) x (- 2 * PI * phi x * (x * phi (x * t))).
Proof.
  pose proof root_two_pi. replace (- 2 * PI) with (- (sqrt (2 * PI) * sqrt (2 * PI)))
    by (rewrite sqrt_sqrt; pose proof PI2_1; lra).
  unfold under, phi, Rsqr. auto_derive; [easy|]. rewrite exp_plus. unfold Rdiv; field. split; nra.
Qed.

Lemma G_slope x : is_derive G x (- 2 * PI * phi x * (Phi x - 1 / 2)).
Proof.
  replace (_ * (Phi x - _)) with (RInt (fun t => Derive (fun u => under u t) x) 0 1).
  - apply (is_derive_RInt_param under).
    + apply filter_forall; intros; eexists; apply under_slope.
    + intros t _. eapply continuity_2d_pt_ext; [intros; symmetry; apply is_derive_unique, under_slope|].
      assert (Hp : forall y, continuity_pt phi y) by (intros; apply continuity_pt_filterlim, phi_continuous).
      apply continuity_2d_pt_mult; apply continuity_2d_pt_mult.
      * apply continuity_2d_pt_const.
      * apply (continuity_1d_2d_pt_comp phi (fun u _ => u)), continuity_2d_pt_id1; apply Hp.
      * apply continuity_2d_pt_id1.
      * apply (continuity_1d_2d_pt_comp phi (fun u v => u * v)); [apply Hp|].
        apply continuity_2d_pt_mult; [apply continuity_2d_pt_id1|apply continuity_2d_pt_id2].
    + apply filter_forall, under_integrable.
  - apply is_RInt_unique. set (c := - 2 * PI * phi x).
    apply (is_RInt_ext (fun t => c * (x * phi (x * t)))); [intros; symmetry; apply is_derive_unique, under_slope|].
    replace (c * (Phi x - 1 / 2)) with (c * Phi (x * 1) - c * Phi (x * 0))
      by (rewrite Rmult_0_r, Rmult_1_r, Phi_0; ring).
    apply (is_RInt_derive (fun t => c * Phi (x * t))); intros t _.
    + auto_derive; [eexists; apply Phi_slope|]. rewrite (Derive_is _ _ _ (Phi_slope _)); ring.
    + apply (ex_derive_continuous (fun t => c * (x * phi (x * t)))). auto_derive. eexists; apply phi_slope.
Qed.

Lemma G_0 : G 0 = PI / 4.
Proof.
  apply is_RInt_unique, (is_RInt_ext (fun t => / (1 + t²))).
  - intros t _. unfold under, Rsqr. replace (_ + - _) with 0 by field. rewrite exp_0. simpl; field; nra.
  - replace (PI / 4) with (atan 1 - atan 0) by (rewrite atan_1, atan_0; ring).
    apply (is_RInt_derive atan); intros t _; [apply is_derive_atan|].
    apply (ex_derive_continuous (fun t => / (1 + t²))). unfold Rsqr; auto_derive; nra.
Qed.

Lemma G_bounds x : 0 <= G x <= exp (- (x² / 2)).
Proof.
  split.
  - apply RInt_ge_0; [lra|apply under_integrable|]. intros t _. apply Rdiv_le_0_compat; [left; apply exp_pos|nra].
  - apply Rle_trans with (RInt (fun _ => exp (- (x² / 2))) 0 1).
    + apply RInt_le; [lra|apply under_integrable|apply ex_RInt_const|]. intros t _. apply Rle_div_l; [nra|].
      pose proof (exp_pos (- (x² / 2))). pose proof (Rle_0_sqr (x * t)).
      eapply Rle_trans; [apply (exp_mono _ (- (x² / 2))); lra|]. assert (0 <= t * t) by nra. nra.
    + rewrite RInt_const. unfold scal; simpl; unfold mult; simpl; lra.
Qed.

Lemma Phi_tail x : 0 <= x -> 0 <= 1 - Phi x <= exp (- (x² / 2)).
Proof.
  intros X. pose proof PI2_1. pose proof (G_bounds x).
  assert (1 / 2 <= Phi x).
  { destruct (mean_value _ _ x Phi_slope) as [c [_ E]]. rewrite Phi_0 in E. pose proof (phi_bounds c). nra. }
  assert (E : PI * (Phi x * (Phi x - 1)) + G x = PI * (Phi 0 * (Phi 0 - 1)) + G 0).
  { apply (flat (fun x => PI * (Phi x * (Phi x - 1)) + G x)); intros t.
    generalize (Phi_slope t) (G_slope t). generalize Phi G (phi t); intros f g d F' G'.
    auto_derive; [repeat split; eexists; eassumption|]. rewrite (Derive_is f _ _ F'), (Derive_is g _ _ G'). field. }
  rewrite Phi_0, G_0 in E. assert (1 <= PI * Phi x) by nra.
  assert (G x = PI * Phi x * (1 - Phi x)) by lra. assert (0 <= 1 - Phi x) by nra. nra.
Qed.

(** ** The repeated integrals of the tail: φ(x), Φ(-x), φ(x) - x Φ(-x), and so on *)

Fixpoint repeated (n : nat) (x : R) : R :=
  match n with
  | O => phi x
  | S O => 1 - Phi x
  | S (S l as n') => (repeated l x - x * repeated n' x) / (INR l + 1)
  end.

Lemma repeated_SS n x : repeated (S (S n)) x = (repeated n x - x * repeated (S n) x) / (INR n + 1).
Proof. easy. Qed.

Lemma repeated_slope n x : is_derive (repeated (S n)) x (- repeated n x).
Proof.
  induction n as [| |n A B] using two_step.
  - simpl. auto_derive; [eexists; apply Phi_slope|]. rewrite (Derive_is _ _ _ (Phi_slope _)); ring.
  - simpl. generalize (phi_slope x) (Phi_slope x). generalize phi Phi; intros f g A B.
    auto_derive; [repeat split; eexists; eassumption|]. rewrite (Derive_is f _ _ A), (Derive_is g _ _ B); field.
  - eapply is_derive_ext; [intros; symmetry; apply repeated_SS|]. pose proof (repeated_SS n x) as E. pose proof (pos_INR n).
    rewrite S_INR. set (f := repeated (S n)) in *. set (g := repeated (S (S n))) in *. clearbody f g.
    auto_derive; [repeat split; eexists; eassumption|].
    rewrite (Derive_is f _ _ A), (Derive_is g _ _ B), E. field; lra.
Qed.

Lemma repeated_decay n : forall d, exists c, forall x, 0 <= x -> - c <= x ^ d * repeated n x <= c.
Proof.
  assert (Base : forall f : R -> R, (forall x, 0 <= x -> 0 <= f x <= exp (- (x² / 2))) ->
      forall d, exists c, forall x, 0 <= x -> - c <= x ^ d * f x <= c).
  { intros f F d. destruct (matern_decay 0 d) as [c B]. exists (exp 1 * c). intros x X.
    specialize (F x X); specialize (B x X); simpl in B. pose proof (pow_le x d X). pose proof (exp_pos 1).
    assert (exp (- (x² / 2)) <= exp 1 * exp (- x))
      by (rewrite <- exp_plus; apply exp_mono; pose proof (Rle_0_sqr (x - 1)); unfold Rsqr in *; lra).
    assert (0 <= x ^ d * f x <= exp 1 * (x ^ d * exp (- x))) by nra. nra. }
  induction n as [| |n A B] using two_step.
  - apply Base. intros x _; simpl; pose proof (phi_bounds x); lra.
  - apply Base, Phi_tail.
  - intros d. destruct (A d) as [a Ha], (B (S d)) as [b Hb]. pose proof (pos_INR n).
    assert (W : 0 < / (INR n + 1)) by (apply Rinv_0_lt_compat; lra).
    exists ((a + b) / (INR n + 1)). intros x X. specialize (Ha x X); specialize (Hb x X).
    rewrite repeated_SS. unfold Rdiv. cbn [pow] in Hb. set (w := / _) in *.
    replace (x ^ d * _) with ((x ^ d * repeated n x - x * x ^ d * repeated (S n) x) * w) by ring. nra.
Qed.

Lemma repeated_nonneg n : forall x, 0 < x -> 0 <= repeated n x.
Proof.
  induction n; [left; apply phi_bounds|]. apply (falls_nonneg _ (repeated n)); [|easy].
  split; [intros; apply repeated_slope|]. destruct (repeated_decay (S n) 1) as [c B]. exists c; intros x X.
  specialize (B x ltac:(lra)). unfold Rabs; destruct Rcase_abs; lra.
Qed.

(** The ratio of one integral to the one before it is at most 1/x, and follows from the next ratio. *)
Definition is_ratio n x r := 0 <= r /\ repeated (S n) x = r * repeated n x.

Lemma ratio_bound n x : 0 < x -> exists r, r <= / x /\ is_ratio n x r.
Proof.
  intros X. pose proof (repeated_nonneg (S n) x X). pose proof (repeated_nonneg (S (S n)) x X) as H2.
  pose proof (pos_INR n). pose proof (Rinv_0_lt_compat x X). rewrite repeated_SS in H2. apply Rle_div_r in H2; [|lra].
  destruct (repeated_nonneg n x X) as [T|T]; [exists (repeated (S n) x / repeated n x)|exists 0; repeat split; nra].
  split; [|split; [now apply Rdiv_le_0_compat|field; lra]].
  apply Rle_div_l; [easy|]. rewrite Rmult_comm. apply Rle_div_r; lra.
Qed.

Lemma ratio_step n x r : 0 < x -> is_ratio (S n) x r -> is_ratio n x (/ (x + INR (S n) * r)).
Proof.
  intros X [R E]. rewrite repeated_SS in E. rewrite S_INR. pose proof (pos_INR n).
  split; [left; apply Rinv_0_lt_compat; nra|].
  replace (repeated n x) with ((INR n + 1) * (r * repeated (S n) x) + x * repeated (S n) x) by (rewrite <- E; field; lra).
  field; nra.
Qed.

(** ** The series Φ(x) = 1/2 + φ(x) (x + x³/3 + x⁵/15 + ...) *)

Fixpoint weight n : R := match n with O => 1 | S n => weight n / INR (S (2 * n)) end.
Definition rest n x := weight n * x ^ S (2 * n).
Fixpoint partial n x : R := match n with O => 0 | S n => partial n x + rest n x / INR (S (2 * n)) end.

Lemma rest_S n x : rest (S n) x = rest n x / INR (S (2 * n)) * x².
Proof.
  unfold rest, Rsqr, Rdiv. replace (2 * S n)%nat with (S (S (2 * n))) by lia. cbn [weight pow]. unfold Rdiv; ring.
Qed.

Lemma Phi_series n x : exists theta, 0 <= theta <= 1 /\ Phi x = 1 / 2 + phi x * partial n x + theta * rest n x.
Proof.
  assert (D : forall t, is_derive (fun x => Phi x - phi x * partial n x) t (phi t * weight n * t ^ (2 * n))).
  { intros t; induction n.
    - apply (is_derive_ext Phi); [intros; simpl; ring|]. simpl; rewrite !Rmult_1_r. apply Phi_slope.
    - set (f := fun x => Phi x - phi x * partial n x). change (is_derive f t (phi t * weight n * t ^ (2 * n))) in IHn.
      replace (2 * S n)%nat with (S (S (2 * n))) by lia. cbn [weight partial]. unfold rest.
      assert (W : 0 < INR (S (2 * n))) by (apply lt_0_INR; lia). pose proof (S_INR (2 * n)) as E.
      set (w := INR (S _)) in *. set (l := (2 * n)%nat) in *. clearbody w l.
      apply (is_derive_ext (fun x => f x - phi x * (weight n * x ^ S l / w))); [intros; unfold f; simpl; ring|].
      pose proof (phi_slope t) as Slope. set (g := phi) in *. clearbody f g.
      auto_derive; [repeat split; eexists; eassumption|].
      rewrite (Derive_is f _ _ IHn), (Derive_is g _ _ Slope).
      replace (match l with O => 1 | S _ => INR l + 1 end) with w by (rewrite E; destruct l; simpl; ring).
      simpl; field; lra. }
  assert (Z : partial n 0 = 0) by (clear D; induction n; [easy|]; cbn [partial]; unfold rest; cbn [pow]; lra).
  destruct (mean_value _ _ x D) as [c [B E]]. rewrite Z, Phi_0, pow_Rsqr in E.
  unfold rest; cbn [pow]; rewrite pow_Rsqr.
  assert (U : 0 <= c² ^ n <= x² ^ n) by (split; [apply pow_le|apply pow_incr; split]; auto using Rle_0_sqr).
  assert (0 <= phi c <= 1).
  { pose proof (phi_bounds c). pose proof (Rle_0_sqr c).
    pose proof (exp_mono (- (c² / 2)) 0 ltac:(lra)) as O. rewrite exp_0 in O. lra. }
  destruct (Req_dec (x² ^ n) 0) as [O|O].
  - exists 0. replace (c² ^ n) with 0 in E; lra.
  - exists (phi c * c² ^ n / x² ^ n). split; [split; [apply Rdiv_le_0_compat|apply Rle_div_l]; nra|].
    replace (_ * (weight n * _)) with (phi c * weight n * c² ^ n * x) by (field; lra). lra.
Qed.
