(** * The named kernels are PSD, on any points in any dimension (lemma K1)

    No integral is used. Everything follows from sums, products, limits and one derivative. *)

Set Warnings "-ambiguous-paths".
From Coquelicot Require Import Coquelicot.
From CertifiedGP Require Export Statement Matrices.

Section Limits.
Variable n : nat.

(** A relation between functions that sums and multiples keep passes from the entries to the form. *)
Lemma form_keeps (T : Type) (Good : (T -> R) -> (T -> R) -> Prop) (F G : T -> nat -> nat -> R) u :
  Good (fun _ => 0) (fun _ => 0) ->
  (forall f g f' g', Good f g -> Good f' g' -> Good (fun t => f t + f' t) (fun t => g t + g' t)) ->
  (forall f g c, Good f g -> Good (fun t => c * f t) (fun t => c * g t)) ->
  (forall f g c, Good f g -> Good (fun t => f t * c) (fun t => g t * c)) ->
  (forall i j, Good (fun t => F t i j) (fun t => G t i j)) ->
  Good (fun t => form n (F t) u) (fun t => form n (G t) u).
Proof.
  intros Zero Add Left Right H.
  assert (S : forall l (f g : T -> nat -> R), (forall i, Good (fun t => f t i) (fun t => g t i)) ->
      Good (fun t => Algorithm.sum l (f t)) (fun t => Algorithm.sum l (g t))).
  { induction l; simpl; intros; [easy|]. apply Add; auto. }
  unfold form, dot. apply S; intros i. apply Left, S; intros j. apply Right, H.
Qed.

Lemma psd_limit (F : nat -> nat -> nat -> R) (A : nat -> nat -> R) :
  (forall l, psd n (F l)) -> (forall i j, is_lim_seq (fun l => F l i j) (A i j)) -> psd n A.
Proof.
  intros H L; split.
  - intros i j ? ?. apply Rbar_finite_eq. rewrite <- (is_lim_seq_unique _ _ (L i j)).
    apply is_lim_seq_unique, (is_lim_seq_ext (fun l => F l j i)); [|easy]. intros; now apply H.
  - intros u. apply (is_lim_seq_le (fun _ => 0) (fun l => form n (F l) u) 0 (form n A u));
      [intros; apply H|apply is_lim_seq_const|].
    apply (form_keeps nat (fun f g => is_lim_seq f (g O)) F (fun _ => A)); intros;
      auto using is_lim_seq_const, is_lim_seq_plus', is_lim_seq_mult'.
Qed.

Lemma psd_at_zero (F : R -> nat -> nat -> R) :
  (forall e, 0 < e -> psd n (F e)) -> (forall i j, continuity_pt (fun e => F e i j) 0) -> psd n (F 0).
Proof.
  intros H L. apply (psd_limit (fun l => F ((/ 2) ^ l))); [intros; apply H, pow_lt; lra|].
  intros. apply (is_lim_seq_continuous (fun e => F e i j)), is_lim_seq_geom; [easy|]. rewrite Rabs_pos_eq; lra.
Qed.

Lemma psd_exp A : psd n A -> psd n (fun i j => exp (A i j)).
Proof.
  intros H. apply (psd_limit (fun l i j => E1 (A i j) l)); [|intros; apply is_lim_seq_Reals, E1_cvg].
  assert (T : forall d, psd n (fun i j => / INR (fact d) * A i j ^ d))
    by (intros; apply psd_scale, psd_pow; [left; apply Rinv_0_lt_compat, INR_fact_lt_0|easy]).
  induction l; [apply T|apply (psd_add _ _ _ IHl (T (S l)))].
Qed.

(** f has the derivative -g, and tends to 0 at least as fast as 1/t. *)
Definition falls (f g : R -> R) :=
  (forall t, 0 < t -> is_derive f t (- g t)) /\ exists c, forall t, 0 < t -> Rabs (f t) * t <= c.

Lemma falls_nonneg f g : falls f g -> (forall t, 0 < t -> 0 <= g t) -> forall t, 0 < t -> 0 <= f t.
Proof.
  intros [D [c B]] G t T. destruct (Rle_or_lt 0 (f t)) as [|Neg]; [easy|exfalso].
  assert (0 <= c) by (specialize (B t T); pose proof (Rabs_pos (f t)); nra).
  set (d := (c + 1) / - f t). assert (0 < d) by (apply Rdiv_lt_0_compat; lra).
  assert (d * - f t = c + 1) by (unfold d; field; lra).
  destruct (MVT_cor2 f (fun t => - g t) t (t + d)) as [v [E V]]; [lra|intros; apply is_derive_Reals, D; lra|].
  assert (0 <= g v) by (apply G; lra). assert (f (t + d) <= f t) by nra.
  specialize (B (t + d) ltac:(lra)). rewrite Rabs_left in B by lra. nra.
Qed.

Lemma psd_falling (F G : R -> nat -> nat -> R) : (forall i j, falls (fun t => F t i j) (fun t => G t i j)) ->
  (forall t, 0 < t -> psd n (G t)) -> forall t, 0 < t -> symmetric n (F t) -> psd n (F t).
Proof.
  intros H PG t T S; split; [easy|]. intros u.
  apply (falls_nonneg (fun t => form n (F t) u) (fun t => form n (G t) u)); [|intros; now apply PG|easy].
  assert (Scale : forall f g h l c, (forall t, h t = c * f t) -> (forall t, l t = c * g t) -> falls f g -> falls h l).
  { intros f g h l c E E' [D [b B]]; split.
    - intros v V. apply (is_derive_ext (fun t => c * f t)); [easy|].
      rewrite E', Ropp_mult_distr_r. apply is_derive_scal; auto.
    - exists (Rabs c * b); intros. rewrite E, Rabs_mult, Rmult_assoc. apply Rmult_le_compat_l; auto using Rabs_pos. }
  apply form_keeps; [| |intros f g c; now apply (Scale f g _ _ c)|intros f g c; apply (Scale f g _ _ c); intros; ring|easy].
  - split; [intros; auto_derive; [easy|ring]|exists 0; intros; rewrite Rabs_R0; lra].
  - intros f g f' g' [D [b B]] [D' [b' B']]; split.
    + intros. rewrite Ropp_plus_distr. apply (is_derive_plus f f'); auto.
    + exists (b + b'); intros v V. specialize (B v V); specialize (B' v V).
      pose proof (Rabs_triang (f v) (f' v)). nra.
Qed.

(** ** What a squared distance has to offer: exp(-e s) is PSD for each e > 0 *)

Definition distance_like (s : nat -> nat -> R) :=
  (forall i j, 0 <= s i j) /\ (forall i j, s i j = s j i) /\ forall e, 0 < e -> psd n (fun i j => exp (- (e * s i j))).

Lemma distance_constant c : 0 <= c -> distance_like (fun _ _ => c).
Proof. split; [easy|split; [easy|]]. intros; apply psd_constant; left; apply exp_pos. Qed.

Lemma distance_add s r : distance_like s -> distance_like r -> distance_like (fun i j => s i j + r i j).
Proof.
  intros [S [S' PS]] [T [T' PT]]; split; [intros; now apply Rplus_le_le_0_compat|split; [intros; now rewrite S', T'|]].
  intros e E. apply (psd_ext _ _ _ (psd_mul _ _ _ (PS e E) (PT e E))). intros; rewrite <- exp_plus; f_equal; ring.
Qed.

Lemma distance_scale c s : 0 < c -> distance_like s -> distance_like (fun i j => c * s i j).
Proof.
  intros H [S [S' PS]]; split; [intros i j; specialize (S i j); nra|split; [intros; now rewrite S'|]].
  intros e E. apply (psd_ext _ _ _ (PS (e * c) ltac:(nra))). intros; f_equal; ring.
Qed.

Lemma distance_column (x : nat -> R) l : distance_like (fun i j => ((x i - x j) / l)²).
Proof.
  split; [intros; apply Rle_0_sqr|split; [intros; unfold Rsqr, Rdiv; ring|]]. intros e E.
  eapply psd_ext.
  - eapply (psd_mul _ _ _ (psd_rank_one n (fun i => exp (- (e * (x i / l)²))))), psd_exp.
    apply (psd_scale n (2 * e)), (psd_rank_one n (fun i => x i / l)); lra.
  - intros; cbv beta. rewrite <- !exp_plus; f_equal. unfold Rsqr, Rdiv; ring.
Qed.

Lemma psd_reciprocal s : distance_like s -> psd n (fun i j => / (1 + s i j)).
Proof.
  intros H. pose proof H as [S [S' _]]. destruct (distance_add _ _ (distance_constant 1 Rle_0_1) H) as [_ [_ G]].
  apply (psd_ext _ (fun i j => exp (- (0 * (1 + s i j))) / (1 + s i j))).
  2: { intros; rewrite Rmult_0_l, Ropp_0, exp_0. unfold Rdiv; ring. }
  apply (psd_at_zero (fun e i j => exp (- (e * (1 + s i j))) / (1 + s i j))); [|intros; reg].
  intros e E. eapply (psd_falling (fun e i j => exp (- (e * (1 + s i j))) / (1 + s i j))); [|exact G|easy|].
  2: now intros i j _ _; rewrite S'.
  intros i j; specialize (S i j); split; [intros; auto_derive; [easy|field; lra]|].
  exists 1; intros t T. set (a := 1 + s i j). assert (1 <= a) by (unfold a; lra).
  pose proof (exp_ineq1_le (t * a)). pose proof (exp_pos (t * a)).
  rewrite exp_Ropp. unfold Rdiv. rewrite <- Rinv_mult, Rabs_pos_eq by (left; apply Rinv_0_lt_compat; nra).
  rewrite Rmult_comm. apply Rle_div_l; nra.
Qed.

(** 1 - √(1 - g) is the limit of h ↦ (g + h²)/2, which starts from 0. *)
Lemma psd_root g : psd n g -> (forall i j, 0 <= g i j < 1) -> psd n (fun i j => 1 - sqrt (1 - g i j)).
Proof.
  intros H B. apply (psd_limit (fun l i j => Nat.iter l (fun h => / 2 * (g i j + h * h)) 0)).
  - induction l; simpl; [apply psd_constant; lra|]. apply psd_scale, psd_add, psd_mul; auto; lra.
  - intros i j. specialize (B i j). assert (0 < sqrt (1 - g i j)) by (apply sqrt_lt_R0; lra).
    pose proof (sqrt_sqrt (1 - g i j) ltac:(lra)). set (a := 1 - sqrt (1 - g i j)).
    assert (A : 0 <= a < 1) by (unfold a; nra). assert (E : g i j = 2 * a - a * a) by (unfold a; nra).
    clearbody a. set (h := fun l => Nat.iter l _ 0).
    assert (I : forall l, 0 <= h l <= a /\ a - h l <= a ^ l).
    { induction l; [unfold h; simpl; lra|]. change (h (S l)) with (/ 2 * (g i j + h l * h l)). simpl.
      assert (0 <= (a - h l) * (a - h l)) by nra. repeat split; nra. }
    apply (is_lim_seq_le_le (fun l => a - a ^ l) _ (fun _ => a)); [intros l; specialize (I l); lra| |apply is_lim_seq_const].
    replace (Finite a) with (Finite (a - 0)) by (f_equal; ring).
    apply is_lim_seq_minus', is_lim_seq_geom; [apply is_lim_seq_const|rewrite Rabs_pos_eq; lra].
Qed.

Lemma psd_exponential s : distance_like s -> (forall i j, 0 < s i j) -> psd n (fun i j => exp (- sqrt (s i j))).
Proof.
  intros H Pos. apply (psd_ext _ (fun i j => exp (- sqrt (s i j / (1 + 0 * s i j))))).
  2: intros; do 3 f_equal; field.
  apply (psd_at_zero (fun e i j => exp (- sqrt (s i j / (1 + e * s i j))))).
  - intros e E. pose proof (sqrt_lt_R0 e E) as Root. eapply psd_ext.
    + apply (psd_scale n (exp (- / sqrt e))); [left; apply exp_pos|].
      apply psd_exp, (psd_scale n (/ sqrt e)); [left; now apply Rinv_0_lt_compat|].
      apply psd_root; [apply psd_reciprocal, (distance_scale e s E H)|].
      intros i j; specialize (Pos i j); cbv beta. assert (1 < 1 + e * s i j) by nra.
      split; [left; apply Rinv_0_lt_compat; lra|]. rewrite <- Rinv_1 at 2. apply Rinv_lt_contravar; lra.
    + intros i j _ _; specialize (Pos i j); cbv beta. rewrite <- exp_plus; f_equal.
      replace (1 - / (1 + e * s i j)) with (e * (s i j / (1 + e * s i j))) by (field; nra).
      rewrite sqrt_mult_alt by lra. field; lra.
  - intros i j; specialize (Pos i j). apply continuity_pt_filterlim.
    apply (ex_derive_continuous (fun e => exp (- sqrt (s i j / (1 + e * s i j))))).
    auto_derive. rewrite Rmult_0_l, Rplus_0_r, Rinv_1. repeat split; lra.
Qed.
End Limits.

(** ** Matérn: as a function of the squared distance, each order is minus the derivative of the next *)

Lemma Derive_is (f : R -> R) z d : is_derive f z d -> Derive (fun x : R => f x) z = d.
Proof. apply is_derive_unique. Qed.

Lemma matern_SS p z :
  matern (S (S p)) z = matern (S p) z + z * z / ((2 * INR p + 1) * (2 * INR p + 3)) * matern p z.
Proof. easy. Qed.

Lemma two_step (Good : nat -> Prop) :
  Good O -> Good 1%nat -> (forall p, Good p -> Good (S p) -> Good (S (S p))) -> forall p, Good p.
Proof. intros ? ? ? p. assert (Good p /\ Good (S p)) by (induction p; intuition); tauto. Qed.

Lemma matern_slope p z : exists d, is_derive (matern p) z d /\
  matern (S p) z = matern p z - z * d / (2 * INR p + 1) /\
  is_derive (matern (S p)) z (- z * matern p z / (2 * INR p + 1)).
Proof.
  induction p as [|p [d [D [E D']]]].
  - exists (- exp (- z)). simpl. split; [|split]; try (auto_derive; [easy|]); field.
  - pose proof (pos_INR p). eexists; split; [exact D'|]. rewrite S_INR. split; [rewrite matern_SS; field; lra|].
    eapply is_derive_ext; [intros; symmetry; apply matern_SS|].
    set (f := matern p) in *. set (g := matern (S p)) in *. clearbody f g.
    auto_derive; [repeat split; eexists; eassumption|].
    rewrite (Derive_is f _ _ D), (Derive_is g _ _ D'), E. field; lra.
Qed.

Lemma matern_decay p : forall d, exists c, forall z, 0 <= z -> 0 <= z ^ d * matern p z <= c.
Proof.
  assert (Base : forall d z, 0 <= z -> 0 <= z ^ d * exp (- z) <= INR (fact d)).
  { intros d z Z. pose proof (exp_pos z). pose proof (INR_fact_lt_0 d). pose proof (pow_le z d Z).
    assert (T : forall l, 0 <= z ^ l / INR (fact l))
      by (intros; apply Rdiv_le_0_compat; auto using pow_le, INR_fact_lt_0).
    assert (B : z ^ d / INR (fact d) <= exp z).
    { eapply Rle_trans; [|apply (exp_ge_taylor z d Z)]. destruct d; [now right|]. rewrite tech5.
      pose proof (cond_pos_sum _ d T). lra. }
    apply Rle_div_l in B; [|easy]. rewrite exp_Ropp. split; [now apply Rdiv_le_0_compat|apply Rle_div_l; lra]. }
  induction p as [| |p A B] using two_step; intros d.
  - eexists; apply Base.
  - exists (INR (fact d) + INR (fact (S d))). intros z Z.
    pose proof (Base d z Z). pose proof (Base (S d) z Z). cbn [matern pow] in *. lra.
  - destruct (A (S (S d))) as [a Ha], (B d) as [b Hb]. pose proof (pos_INR p).
    assert (W : 0 < / ((2 * INR p + 1) * (2 * INR p + 3))) by (apply Rinv_0_lt_compat; nra).
    exists (b + a / ((2 * INR p + 1) * (2 * INR p + 3))). intros z Z. specialize (Ha z Z); specialize (Hb z Z).
    rewrite matern_SS. unfold Rdiv. cbn [pow] in Ha. set (w := / _) in *.
    replace (z ^ d * _) with (z ^ d * matern (S p) z + z * (z * z ^ d) * matern p z * w) by ring. nra.
Qed.

Lemma psd_matern n p s : distance_like n s -> psd n (fun i j => matern p (sqrt (s i j))).
Proof.
  intros H. pose proof H as [Pos [Sym _]].
  apply (psd_ext _ (fun i j => matern p (sqrt (s i j + 0)))); [|intros; now rewrite Rplus_0_r].
  apply (psd_at_zero n (fun t i j => matern p (sqrt (s i j + t)))).
  - induction p; intros t T.
    + apply psd_exponential; [apply distance_add, distance_constant; [easy|lra]|].
      intros i j; specialize (Pos i j); lra.
    + pose proof (pos_INR p).
      apply (psd_falling n (fun t i j => matern (S p) (sqrt (s i j + t)))
        (fun t i j => / (2 * (2 * INR p + 1)) * matern p (sqrt (s i j + t))));
        [|intros; apply psd_scale; [left; apply Rinv_0_lt_compat; lra|auto]|easy|now intros i j _ _; rewrite Sym].
      intros i j; specialize (Pos i j); split.
      * intros v V. destruct (matern_slope p (sqrt (s i j + v))) as [_ [_ [_ D]]].
        assert (0 < sqrt (s i j + v)) by (apply sqrt_lt_R0; lra). set (g := matern (S p)) in *; clearbody g.
        auto_derive; [repeat split; [eexists; eassumption|lra]|].
        rewrite (Derive_is g _ _ D). field; lra.
      * destruct (matern_decay (S p) 2) as [c B], (matern_decay (S p) 0) as [c0 B0]. exists c; intros v V.
        specialize (B _ (sqrt_pos (s i j + v))); specialize (B0 _ (sqrt_pos (s i j + v))).
        rewrite pow2_sqrt in B by lra. rewrite pow_O in B0. rewrite Rabs_pos_eq by lra. nra.
  - intros i j. apply (continuity_pt_comp (fun t => sqrt (s i j + t)) (matern p)).
    + apply (continuity_pt_comp (fun t => s i j + t) sqrt); [reg|apply continuity_pt_sqrt; now rewrite Rplus_0_r].
    + destruct (matern_slope p (sqrt (s i j + 0))) as [d [D _]].
      apply continuity_pt_filterlim, (ex_derive_continuous (matern p)). now exists d.
Qed.

(** ** Every kernel whose constants and offsets are not negative, and whose tables are PSD *)

Fixpoint psd_parts n (f : kernel) : Prop :=
  match f with
  | Table rows => psd n (fun i j => cell rows i j)
  | Constant c | Polynomial c _ _ => 0 <= c
  | RBF _ | Matern _ _ | RationalQuadratic _ _ => True
  | Sum a b | Product a b => psd_parts n a /\ psd_parts n b
  end.

Theorem kernel_is_psd n X f : psd_parts n f -> psd n (entry X f).
Proof.
  assert (D : forall scales, distance_like n (squared_distance X scales)).
  { induction scales as [|d l IH]; [apply (distance_constant n 0); lra|].
    apply (distance_add n _ _ (distance_column n (fun i => X i (fst d)) (snd d)) IH). }
  induction f; intros H.
  - exact H.
  - now apply (psd_constant n c).
  - apply (psd_ext _ _ _ (proj2 (proj2 (D scales)) (/ 2) ltac:(lra))). intros; simpl; f_equal; lra.
  - apply (psd_matern n p (fun i j => (2 * INR p + 1) * squared_distance X scales i j)), distance_scale, D.
    pose proof (pos_INR p); lra.
  - destruct alpha; [apply (psd_constant n 1); lra|].
    assert (W : 0 < / (2 * INR (S alpha))) by (apply Rinv_0_lt_compat; rewrite S_INR; pose proof (pos_INR alpha); lra).
    apply (psd_ext _ _ _ (psd_pow _ _ (S alpha) (psd_reciprocal _ _ (distance_scale _ _ _ W (D scales))))).
    intros; cbn [entry]. now rewrite Rmult_comm.
  - apply (psd_pow n (fun i j => offset + inner_product X columns i j)), psd_add; [now apply psd_constant|]. clear H.
    induction columns as [|d l IH]; [apply (psd_constant n 0); lra|].
    apply (psd_add n _ _ (psd_rank_one n (fun i => X i d)) IH).
  - apply (psd_add n (entry X f1) (entry X f2)); [apply IHf1|apply IHf2]; apply H.
  - apply (psd_mul n (entry X f1) (entry X f2)); [apply IHf1|apply IHf2]; apply H.
Qed.
