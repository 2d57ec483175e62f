(** * The posterior: conditioning on one observation at a time, variances, known values and ties *)

From Coq Require Import Permutation.
From CertifiedGP Require Export Matrices.

Section Posterior.
Variable P : problem.
Hypothesis kernel_psd : psd (M P) (k P).
Hypothesis noise_nonneg : 0 <= noise P.

Lemma site_candidate D i : among_candidates P D -> (i < length D)%nat -> (site D i < M P)%nat.
Proof. intros H L. now apply (proj1 (Forall_nth _ _) H). Qed.

Lemma site_old D o i : (i < length D)%nat -> site (D ++ [o]) i = site D i.
Proof. intros; unfold site; now rewrite app_nth1. Qed.

Lemma site_new D x y : site (D ++ [(x, y)]) (length D) = x.
Proof. unfold site; now rewrite nth_middle. Qed.

Lemma among_more D x y : among_candidates P D -> (x < M P)%nat -> among_candidates P (D ++ [(x, y)]).
Proof. intros; apply Forall_app; auto. Qed.

Lemma C_symmetric D : among_candidates P D -> symmetric (length D) (C P D).
Proof.
  intros H i j ? ?; unfold C. now rewrite Nat.eqb_sym, (proj1 kernel_psd) by now apply site_candidate.
Qed.

(** Lemma P1. *)
Theorem variance_bounds D s x : among_candidates P D -> posterior P D s -> (x < M P)%nat ->
  0 <= variance s x <= k P x x.
Proof.
  intros A [_ [PD H]] X. destruct (H x X) as [_ [w [W E]]]. set (t := length D) in *.
  assert (F : form t (C P D) w = dot t (column P D x) w) by (rewrite dot_comm; now apply dot_ext).
  split; [|pose proof (proj2 (definite_psd _ _ PD) w); lra].
  destruct (psd_sites (S t) (M P) (k P) (site (D ++ [(x, 0)]))) as [SB B]; [|easy|].
  { intros; apply site_candidate; [now apply among_more|now rewrite last_length]. }
  specialize (B (extend t w (-1))). rewrite form_extend in B by easy. unfold t in B; rewrite site_new in B.
  rewrite (dot_ext _ _ w (column P D x) w), (form_ext _ _ (fun i j => k P (site D i) (site D j)) w w) in B;
    try easy; try (intros; rewrite !site_old by easy); try easy.
  2: apply kernel_psd; auto using site_candidate.
  rewrite (form_linear t (fun i j => k P (site D i) (site D j)) (fun i j => basis i j) _ (noise P)) in F.
  2: { intros; unfold C, basis; rewrite (Nat.eqb_sym j); destruct (i =? j)%nat; ring. }
  assert (0 <= form t (fun i j => basis i j) w); [|fold t in B; nra].
  unfold form. rewrite (dot_ext t _ _ w w); [apply sum_nonneg; intros; nra|easy|].
  intros; now rewrite dot_comm, dot_basis.
Qed.

Theorem posterior_unique D s s' x : posterior P D s -> posterior P D s' -> (x < M P)%nat ->
  mean s x = mean s' x /\ variance s x = variance s' x.
Proof.
  intros [_ [PD H]] [_ [_ H']] X. destruct (H x X) as [A B], (H' x X) as [A' B'].
  pose proof (inverse_form_unique _ _ _ _ _ _ PD A A'). pose proof (inverse_form_unique _ _ _ _ _ _ PD B B'). lra.
Qed.

(** ** Conditioning

    [conditioned D mu cov] says that mu and cov are the posterior mean and covariance. One more observation
    changes them by a step of the LDLᵀ factorisation of C, whose pivot is the variance at the site plus σ². *)

Definition conditioned D (mu : vector) (cov : matrix) :=
  let t := length D in
  among_candidates P D /\ definite t (C P D) /\
  (exists z, solves t (C P D) z (residual P D) /\ forall a, mu a = m P a + dot t (column P D a) z) /\
  forall b, (b < M P)%nat ->
    exists w, solves t (C P D) w (column P D b) /\ forall a, cov b a = k P b a - dot t (column P D a) w.

Definition state_of (D : history) mu (cov : matrix) :=
  {| time := length D; mean := mu; variance := fun a => cov a a |}.

Lemma conditioned_posterior D mu cov : conditioned D mu cov -> posterior P D (state_of D mu cov).
Proof.
  intros [_ [PD [[z [Z E]] H]]]. split; [easy|split; [easy|]]. intros x X. destruct (H x X) as [w [W F]].
  split; [exists z|exists w]; (split; [easy|]); simpl; rewrite ?E, ?F; ring.
Qed.

Lemma conditioned_prior : conditioned [] (m P) (k P).
Proof.
  split; [constructor|split; [apply definite_0|split]]; intros; exists (fun _ => 0);
    (split; [intros i; simpl; lia|intros; cbn; ring]).
Qed.

Theorem conditioned_step D mu cov x y : conditioned D mu cov -> (x < M P)%nat ->
  let pivot := cov x x + noise P in 0 < pivot ->
  conditioned (D ++ [(x, y)])
    (fun a => mu a + cov x a * ((y - mu x) / pivot)) (fun b a => cov b a - cov x a * (cov x b / pivot)).
Proof.
  intros [A [PD [[z [Z Ez]] H]]] X pivot Pos. destruct (H x X) as [w [W Ew]].
  pose proof (among_more D x y A X) as A'. pose proof (C_symmetric _ A') as S'.
  unfold conditioned. rewrite last_length in *. set (D' := D ++ [(x, y)]) in *. set (t := length D) in *.
  assert (Old : forall i, (i < t)%nat -> site D' i = site D i) by apply site_old.
  assert (New : site D' t = x) by apply site_new.
  assert (Block : forall i j, (i < t)%nat -> (j < t)%nat -> C P D' i j = C P D i j)
    by (intros; unfold C; now rewrite !Old).
  assert (Side : forall i, (i < t)%nat -> C P D' i t = column P D x i).
  { intros; unfold C, column. rewrite New, Old by easy. destruct (Nat.eqb_spec i t); [lia|ring]. }
  assert (Row : forall i, (i < t)%nat -> C P D' t i = column P D x i) by (intros; rewrite S'; auto).
  assert (Corner : C P D' t t = k P x x + noise P) by (unfold C; now rewrite New, Nat.eqb_refl).
  assert (Solve : forall u b b' c, solves t (C P D) u b -> (forall i, (i < t)%nat -> b' i = b i) ->
      c * pivot = b' t - dot t (column P D x) u ->
      exists u', solves (S t) (C P D') u' b' /\
        forall a, dot (S t) (column P D' a) u' = dot t (column P D a) u + cov x a * c).
  { intros u b b' c U B E. exists (extend t (fun i => u i + - c * w i) c).
    assert (L : forall f g, (forall i, (i < t)%nat -> f i = g i) ->
        dot (S t) f (extend t (fun i => u i + - c * w i) c) = dot t g u - c * dot t g w + f t * c).
    { intros f g G. rewrite dot_S, extend_last, (dot_linear t f u w _ (- c)) by apply extend_below.
      rewrite (dot_ext t f u g u), (dot_ext t f w g w) by easy; ring. }
    split.
    - intros i I. destruct (Nat.eq_dec i t) as [->|].
      + rewrite (L _ _ Row), Corner. unfold pivot in E; rewrite Ew in E. lra.
      + assert (i < t)%nat by lia. rewrite (L _ (C P D i)), U, W, Side, B by auto; ring.
    - intros a. rewrite (L _ (column P D a)) by (intros; unfold column; now rewrite Old).
      rewrite Ew. unfold column at 3; rewrite New; ring. }
  split; [easy|split; [|split]].
  - apply (definite_border t _ w S').
    + apply (definite_ext _ _ _ PD). intros; now rewrite Block.
    + intros i I. rewrite Row, <- W by easy. apply dot_ext; auto.
    + rewrite Corner, (dot_ext t _ w (column P D x) w) by easy. unfold pivot in Pos; rewrite Ew in Pos; lra.
  - destruct (Solve z _ (residual P D') ((y - mu x) / pivot) Z) as [u [U E]].
    + intros; unfold residual. rewrite Old by easy. unfold D'; now rewrite app_nth1.
    + unfold residual. rewrite New, Ez. unfold D', t; rewrite nth_middle; simpl. field; lra.
    + exists u; split; [easy|]. intros; rewrite E, (Ez a); ring.
  - intros b B. destruct (H b B) as [v [V Ev]].
    destruct (Solve v _ (column P D' b) (cov x b / pivot) V) as [u [U E]].
    + intros; unfold column; now rewrite Old.
    + rewrite Ew, (solves_swap _ _ _ _ _ _ (proj1 PD) V W). unfold column at 2; rewrite New. field; lra.
    + exists u; split; [easy|]. intros; rewrite E, Ev; ring.
Qed.

(** Two candidates that the kernel cannot tell apart. *)
Definition twins a b := forall c, k P c a = k P c b.

(** Lemma P4. *)
Lemma known_values D s i x : among_candidates P D -> posterior P D s -> noise P = 0 ->
  (i < length D)%nat -> (x < M P)%nat -> twins (site D i) x ->
  mean s x = m P x + residual P D i /\ variance s x = 0.
Proof.
  intros A [_ [PD H]] Z I X T. destruct (H x X) as [[z [Sz Ez]] [w [Sw Ew]]].
  assert (E : solves (length D) (C P D) (basis i) (column P D x)).
  { intros j J. rewrite dot_basis by easy. unfold C, column. rewrite Z, T. destruct (j =? i)%nat; ring. }
  rewrite (solves_swap _ _ _ _ _ _ (proj1 PD) E Sz), dot_basis in Ez by easy.
  rewrite (solves_swap _ _ _ _ _ _ (proj1 PD) E Sw), dot_basis in Ew by easy.
  unfold column in Ew. rewrite (proj1 kernel_psd (site D i)), T in Ew by auto using site_candidate. lra.
Qed.

(** Lemma P2. The entries of d add up to 0 over the observations at each site. [first] takes each position
    in the history to one that stands for its site. *)
Definition merges_to_zero D (d : vector) :=
  let t := length D in
  exists first, forall i, (i < t)%nat ->
    (first i < t)%nat /\ twins (site D (first i)) (site D i) /\ gather t first d i = 0.

Lemma merged_column D d x : merges_to_zero D d -> dot (length D) (fun i => k P x (site D i)) d = 0.
Proof.
  intros [first H]. rewrite <- (dot_ext _ (fun i => k P x (site D (first i))) d _ d) by (easy || (intros; now apply H)).
  rewrite (dot_gather _ (length D) first (fun i => k P x (site D i))) by apply H.
  apply sum_zero; intros i I. destruct (H i I) as [_ [_ ->]]; ring.
Qed.

Lemma merged_solves D d : merges_to_zero D d -> solves (length D) (C P D) d (fun i => noise P * d i).
Proof.
  intros H i I. rewrite dot_comm, (dot_linear _ d (fun j => k P (site D i) (site D j)) (basis i) _ (noise P)).
  - rewrite dot_comm, merged_column, dot_basis by easy; ring.
  - intros j _; unfold C, basis. rewrite (Nat.eqb_sym j). destruct (i =? j)%nat; ring.
Qed.

(** The mean depends on the residuals only through their sums over each site. *)
Lemma merged_residuals D x r r' q : among_candidates P D -> definite (length D) (C P D) -> (x < M P)%nat ->
  merges_to_zero D (fun i => r' i - r i) ->
  inverse_form (length D) (C P D) (column P D x) r' q -> inverse_form (length D) (C P D) (column P D x) r q.
Proof.
  intros A PD X H [z [Z ->]]. pose proof (merged_solves _ _ H) as S. set (d := fun i => r' i - r i) in *.
  exists (fun i => z i + - / noise P * d i). split.
  - intros i I. rewrite (dot_linear _ _ z d _ (- / noise P)), Z, S by easy.
    destruct (Req_dec (noise P) 0) as [E|E]; [|unfold d; now field].
    destruct (zero_or_nonzero (length D) d) as [U|U]; [specialize (U i I); rewrite U; unfold d in U; lra|].
    destruct (null_not_definite _ (C P D) _ U); [|easy]. intros j J. rewrite S, E by easy; ring.
  - rewrite (dot_linear _ _ z d (fun i => z i + _ * d i) (- / noise P)) by easy.
    rewrite (dot_ext _ _ d (fun i => k P x (site D i)) d), merged_column; [ring|easy| |easy].
    intros; apply kernel_psd; auto using site_candidate.
Qed.

(** Lemma C2. *)
Lemma symmetric_tie D s p x x' : among_candidates P D -> posterior P D s -> (x < M P)%nat -> (x' < M P)%nat ->
  let t := length D in let pi i := nth i p O in
  Permutation (seq 0 t) p -> m P x' = m P x -> k P x' x' = k P x x ->
  (forall i, (i < t)%nat -> column P D x' (pi i) = column P D x i /\
     forall j, (j < t)%nat -> C P D (pi i) (pi j) = C P D i j) ->
  merges_to_zero D (fun i => residual P D (pi i) - residual P D i) ->
  mean s x' = mean s x /\ variance s x' = variance s x.
Proof.
  intros Among [_ [PD H]] X X' t pi Perm Em Ek E Merged. fold t in PD, H.
  assert (L : forall i, (i < t)%nat -> (pi i < t)%nat).
  { intros i I. assert (J : In (pi i) (seq 0 t)); [|apply in_seq in J; lia].
    rewrite Perm. apply nth_In. now rewrite <- Perm, seq_length. }
  assert (Move : forall b b' q, (forall i, (i < t)%nat -> b' (pi i) = b i) ->
      inverse_form t (C P D) (column P D x') b' q -> inverse_form t (C P D) (column P D x) b q).
  { intros b b' q B [z [Z ->]]. exists (fun i => z (pi i)). split.
    - intros i I. rewrite <- B, <- Z by auto. symmetry. unfold dot. rewrite <- (sum_permuted t p) by easy.
      apply sum_ext; intros j J. f_equal. now apply E.
    - unfold dot. rewrite <- (sum_permuted t p) by easy. apply sum_ext; intros j J. f_equal. now apply E. }
  destruct (H x X) as [A B], (H x' X') as [A' B'].
  apply (Move (fun i => residual P D (pi i))) in A'; [|easy].
  apply (merged_residuals D x (residual P D)) in A'; try easy.
  apply (Move (column P D x)) in B'; [|apply E].
  pose proof (inverse_form_unique _ _ _ _ _ _ PD A A'). pose proof (inverse_form_unique _ _ _ _ _ _ PD B B'). lra.
Qed.

End Posterior.
