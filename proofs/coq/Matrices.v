(** * Sums, quadratic forms, elimination, and the operations that keep a matrix PSD *)

From Coq Require Export Lra Lia.
From Coq Require Import Permutation.
From CertifiedGP Require Export Algorithm.

Lemma sum_ext n f g : (forall i, (i < n)%nat -> f i = g i) -> sum n f = sum n g.
Proof. induction n; simpl; intros H; [easy|]. rewrite IHn, H; auto. Qed.

Lemma sum_zero n f : (forall i, (i < n)%nat -> f i = 0) -> sum n f = 0.
Proof. induction n; simpl; intros H; [easy|]. rewrite IHn, H; auto; ring. Qed.

Lemma sum_linear n f g h a b : (forall i, (i < n)%nat -> h i = a * f i + b * g i) ->
  sum n h = a * sum n f + b * sum n g.
Proof. induction n; simpl; intros H; [ring|]. rewrite IHn, H; auto; ring. Qed.

Lemma sum_scale n f h a : (forall i, (i < n)%nat -> h i = a * f i) -> sum n h = a * sum n f.
Proof. induction n; simpl; intros H; [ring|]. rewrite IHn, H; auto; ring. Qed.

Lemma sum_nonneg n f : (forall i, 0 <= f i) -> 0 <= sum n f.
Proof. intros H; induction n; simpl; [|specialize (H n)]; lra. Qed.

Lemma sum_single n f j : (j < n)%nat -> (forall i, i <> j -> f i = 0) -> sum n f = f j.
Proof.
  intros L H; induction n; simpl; [lia|]. destruct (Nat.eq_dec n j) as [->|].
  - rewrite sum_zero; [ring|]. intros; apply H; lia.
  - rewrite IHn, (H n) by lia; ring.
Qed.

Lemma sum_swap n l (f : matrix) : sum n (fun i => sum l (f i)) = sum l (fun j => sum n (fun i => f i j)).
Proof.
  induction n; simpl; [now rewrite sum_zero|]. rewrite IHn; symmetry.
  rewrite (sum_linear l (fun j => sum n (fun i => f i j)) (f n) _ 1 1); intros; ring.
Qed.

Lemma sum_permuted n p f : Permutation (seq 0 n) p -> sum n (fun i => f (nth i p O)) = sum n f.
Proof.
  assert (E : forall l, sum (length l) (fun i => f (nth i l O)) = fold_right (fun i s => f i + s) 0 (rev l)).
  { induction l using rev_ind; [easy|]. rewrite last_length, rev_unit; simpl.
    rewrite nth_middle, <- IHl, Rplus_comm. f_equal. apply sum_ext; intros; now rewrite app_nth1. }
  intros H. transitivity (sum (length (seq 0 n)) (fun i => f (nth i (seq 0 n) O))).
  - rewrite <- (seq_length n 0) at 1. rewrite (Permutation_length H) at 1. rewrite !E.
    assert (G : Permutation (rev p) (rev (seq 0 n))) by now rewrite <- !Permutation_rev.
    induction G; simpl; lra.
  - rewrite seq_length. apply sum_ext; intros; now rewrite seq_nth.
Qed.

Lemma dot_ext n a b a' b' : (forall i, (i < n)%nat -> a i = a' i) -> (forall i, (i < n)%nat -> b i = b' i) ->
  dot n a b = dot n a' b'.
Proof. intros A B; apply sum_ext; intros; now rewrite A, B. Qed.

Lemma dot_comm n a b : dot n a b = dot n b a.
Proof. apply sum_ext; intros; ring. Qed.

Lemma dot_S n a b : dot (S n) a b = dot n a b + a n * b n.
Proof. easy. Qed.

Lemma dot_linear n a u w z c : (forall i, (i < n)%nat -> z i = u i + c * w i) ->
  dot n a z = dot n a u + c * dot n a w.
Proof.
  intros H. rewrite <- (Rmult_1_l (dot n a u)). apply sum_linear; intros. rewrite H by easy; ring.
Qed.

Definition basis j : vector := fun i => if (i =? j)%nat then 1 else 0.

Lemma dot_basis n a j : (j < n)%nat -> dot n a (basis j) = a j.
Proof.
  intros; unfold dot, basis. rewrite (sum_single n _ j), Nat.eqb_refl; [ring|easy|].
  intros i; destruct (Nat.eqb_spec i j); [easy|intros; ring].
Qed.

(** The vector u with the entry c put at index n. *)
Definition extend n (u : vector) c : vector := fun i => if (i =? n)%nat then c else u i.

Lemma extend_last n u c : extend n u c n = c.
Proof. unfold extend; now rewrite Nat.eqb_refl. Qed.

Lemma extend_below n u c i : (i < n)%nat -> extend n u c i = u i.
Proof. unfold extend; destruct (Nat.eqb_spec i n); [lia|easy]. Qed.

(** Weights on a list of sites add up to weights on the candidates. *)
Definition gather n (f : nat -> nat) (u : vector) : vector := fun c => dot n (fun i => basis (f i) c) u.

Lemma dot_gather n l f g u : (forall i, (i < n)%nat -> (f i < l)%nat) ->
  dot n (fun i => g (f i)) u = dot l g (gather n f u).
Proof.
  induction n; intros H.
  - symmetry; apply sum_zero; intros; cbn; ring.
  - rewrite dot_S, IHn by auto.
    rewrite (dot_linear l g (gather n f u) (basis (f n)) (gather (S n) f u) (u n)).
    + rewrite dot_basis by auto; ring.
    + intros; unfold gather; rewrite dot_S; ring.
Qed.

Lemma symmetric_less n A : symmetric (S n) A -> symmetric n A.
Proof. intros H i j ? ?; apply H; lia. Qed.

Lemma dot_symmetric n A u w : symmetric n A ->
  dot n u (fun i => dot n (A i) w) = dot n w (fun i => dot n (A i) u).
Proof.
  intros H. transitivity (sum n (fun i => sum n (fun j => u i * A i j * w j))); [|rewrite sum_swap];
    apply sum_ext; intros i ?; [symmetry|]; apply sum_scale; intros j ?; [|rewrite (H j i) by easy]; ring.
Qed.

Lemma form_ext n A B u w : (forall i j, (i < n)%nat -> (j < n)%nat -> A i j = B i j) ->
  (forall i, (i < n)%nat -> u i = w i) -> form n A u = form n B w.
Proof. intros; apply dot_ext; auto. intros; apply dot_ext; auto. Qed.

Lemma form_zero n A u : (forall i, (i < n)%nat -> u i = 0) -> form n A u = 0.
Proof. intros H; apply sum_zero; intros; rewrite H by easy; ring. Qed.

Lemma form_linear n A B E c u : (forall i j, (i < n)%nat -> (j < n)%nat -> E i j = A i j + c * B i j) ->
  form n E u = form n A u + c * form n B u.
Proof. intros H; apply dot_linear; intros. rewrite !(dot_comm _ _ u). apply dot_linear; auto. Qed.

Lemma form_rank_one n a u : form n (fun i j => a i * a j) u = dot n a u * dot n a u.
Proof.
  apply sum_scale; intros i _. replace (dot n _ u) with (a i * dot n a u); [ring|].
  symmetry; apply sum_scale; intros; ring.
Qed.

Lemma form_S n A u : symmetric (S n) A ->
  form (S n) A u = form n A u + 2 * u n * dot n (A n) u + A n n * u n * u n.
Proof.
  intros H; unfold form. rewrite !dot_S, (dot_linear n u (fun i => dot n (A i) u) (A n) _ (u n)).
  - rewrite (dot_comm n u (A n)); ring.
  - intros; rewrite dot_S, (H i n) by lia; ring.
Qed.

Lemma form_extend n A u c : symmetric (S n) A ->
  form (S n) A (extend n u c) = form n A u + 2 * c * dot n (A n) u + A n n * c * c.
Proof.
  intros. rewrite form_S, extend_last, (form_ext n A A _ u), (dot_ext n _ _ (A n) u); auto using extend_below.
Qed.

Lemma form_shift n A u w b c : symmetric n A -> solves n A w b ->
  form n A (fun i => u i + c * w i) = form n A u + 2 * c * dot n b u + c * c * dot n b w.
Proof.
  intros H W; unfold form. rewrite (dot_linear n _ (fun i => dot n (A i) u) b _ c).
  2: { intros; rewrite <- W by easy; now apply dot_linear. }
  rewrite !(dot_comm n (fun i => u i + c * w i)), !(dot_linear n _ u w (fun i => u i + c * w i) c) by easy.
  rewrite (dot_comm n _ w), dot_symmetric, (dot_ext n u _ u b), (dot_comm n _ u), (dot_comm n u b); auto; ring.
Qed.

Lemma zero_or_nonzero n u : (forall i, (i < n)%nat -> u i = 0) \/ nonzero n u.
Proof.
  induction n as [|n [Z|[i [? ?]]]]; [left; lia| |right; exists i; auto].
  destruct (Req_dec (u n) 0); [left|right; exists n; auto].
  intros i ?; destruct (Nat.eq_dec i n) as [->|]; [easy|apply Z; lia].
Qed.

Lemma definite_psd n A : definite n A -> psd n A.
Proof.
  intros [S H]; split; [easy|]. intros u.
  destruct (zero_or_nonzero n u); [rewrite form_zero by easy; lra|left; auto].
Qed.

Lemma definite_0 A : definite 0 A.
Proof. split; [intros ? ?; lia|intros u [i [? _]]; lia]. Qed.

Lemma psd_ext n A B : psd n A -> (forall i j, (i < n)%nat -> (j < n)%nat -> A i j = B i j) -> psd n B.
Proof.
  intros [S H] E; split; [intros i j ? ?; rewrite <- !E; auto|]. intros; rewrite <- (form_ext n A B u u); auto.
Qed.

Lemma definite_ext n A B : definite n A -> (forall i j, (i < n)%nat -> (j < n)%nat -> A i j = B i j) ->
  definite n B.
Proof.
  intros [S H] E; split; [intros i j ? ?; rewrite <- !E; auto|]. intros; rewrite <- (form_ext n A B u u); auto.
Qed.

Lemma null_not_definite n A u : nonzero n u -> solves n A u (fun _ => 0) -> ~ definite n A.
Proof.
  intros U Z [_ H]. specialize (H u U). unfold form, dot at 1 in H.
  rewrite sum_zero in H; [lra|]. intros; rewrite Z by easy; ring.
Qed.

(** ** Solves *)

Lemma inverse_form_unique n A a b q q' : definite n A ->
  inverse_form n A a b q -> inverse_form n A a b q' -> q = q'.
Proof.
  intros D [z [Z ->]] [w [W ->]]. destruct (zero_or_nonzero n (fun i => z i + -1 * w i)) as [E|E].
  - apply dot_ext; auto. intros i L; specialize (E i L); lra.
  - exfalso; apply (null_not_definite n A _ E); [|easy].
    intros i L. rewrite (dot_linear n _ z w _ (-1)), Z, W by easy; ring.
Qed.

Lemma solves_swap n A z a w b : symmetric n A -> solves n A z a -> solves n A w b -> dot n a w = dot n b z.
Proof.
  intros S Z W. rewrite (dot_comm n a), (dot_comm n b).
  rewrite <- (dot_ext n w (fun i => dot n (A i) z) w a), dot_symmetric by auto. now apply dot_ext.
Qed.

(** A definite matrix stays definite when it gains a row whose pivot is positive. *)
Lemma definite_border n A w : symmetric (S n) A -> definite n A -> solves n A w (A n) ->
  0 < A n n - dot n (A n) w -> definite (S n) A.
Proof.
  intros S D W H; split; [easy|]. intros u [i [L U]]. rewrite form_S by easy.
  destruct (Req_dec (u n) 0) as [E|E].
  - assert (0 < form n A u); [|rewrite E; lra]. apply D; exists i; split; [|easy].
    destruct (Nat.eq_dec i n); [congruence|lia].
  - pose proof (proj2 (definite_psd _ _ D) (fun i => u i + u n * w i)) as F.
    rewrite (form_shift n A u w (A n)) in F by (easy || apply D). assert (0 < u n * u n) by nra. nra.
Qed.

(** ** Elimination of the last row. Only the lower triangle is read. *)

Definition complement n (A : matrix) : matrix := fun i j => A i j - A n i * (A n j / A n n).

Lemma complement_symmetric l n A : symmetric l A -> symmetric l (complement n A).
Proof. intros H i j ? ?; unfold complement, Rdiv. rewrite (H i j) by easy; ring. Qed.

Lemma form_complement n A u :
  form n (complement n A) u = form n A u - dot n (A n) u * dot n (A n) u / A n n.
Proof.
  rewrite (form_linear n A (fun i j => A n i * A n j) _ (- / A n n)), form_rank_one;
    intros; unfold complement, Rdiv; ring.
Qed.

Lemma complete_square n A u : symmetric (S n) A -> A n n <> 0 ->
  form (S n) A u = form n (complement n A) u + A n n * (u n + dot n (A n) u / A n n)².
Proof. intros; rewrite form_S, form_complement by easy. unfold Rsqr; now field. Qed.

Lemma psd_pivot n A : symmetric (S n) A -> 0 < A n n -> psd n (complement n A) -> psd (S n) A.
Proof.
  intros S H [_ F]; split; [easy|]. intros u. rewrite complete_square by (easy || lra).
  apply Rplus_le_le_0_compat, Rmult_le_pos, Rle_0_sqr; [easy|lra].
Qed.

Lemma definite_pivot n A : symmetric (S n) A -> 0 < A n n -> definite n (complement n A) -> definite (S n) A.
Proof.
  intros S H [_ F]; split; [easy|]. intros u [i [L U]]. rewrite complete_square by (easy || lra).
  destruct (zero_or_nonzero n u) as [Z|Z].
  - assert (i = n) as -> by (destruct (Nat.eq_dec i n); [easy|destruct U; apply Z; lia]).
    unfold dot. rewrite form_zero, sum_zero, Rplus_0_l by (easy || (intros; rewrite Z by easy; ring)).
    apply Rmult_lt_0_compat, Rsqr_pos_lt; [easy|unfold Rdiv; lra].
  - apply Rplus_lt_le_0_compat, Rmult_le_pos, Rle_0_sqr; [auto|lra].
Qed.

Lemma form_zero_row n A u : symmetric (S n) A -> (forall j, (j < S n)%nat -> A n j = 0) ->
  form (S n) A u = form n A u.
Proof.
  intros S Z. rewrite form_S, Z by auto. unfold dot; rewrite sum_zero; [ring|].
  intros; rewrite Z by lia; ring.
Qed.

Lemma psd_zero_row n A : symmetric (S n) A -> (forall j, (j < S n)%nat -> A n j = 0) -> psd n A -> psd (S n) A.
Proof. intros S Z [_ H]; split; [easy|]. intros; now rewrite form_zero_row. Qed.

Lemma psd_less n A : psd (S n) A -> psd n A.
Proof.
  intros [S H]; split; [now apply symmetric_less|]. intros u.
  specialize (H (extend n u 0)). rewrite form_extend in H by easy; lra.
Qed.

Lemma psd_eliminated n A : psd (S n) A ->
  0 <= A n n /\ psd n (complement n A) /\ forall j, (j < S n)%nat -> complement n A n j = 0.
Proof.
  intros [S H].
  assert (F : forall u c, 0 <= form n A u + 2 * c * dot n (A n) u + A n n * c * c)
    by (intros; now rewrite <- form_extend).
  split; [|split; [split|]].
  - specialize (F (fun _ => 0) 1). unfold dot in F. rewrite form_zero, sum_zero in F; intros; lra.
  - now apply complement_symmetric, symmetric_less.
  - intros u. rewrite form_complement. specialize (F u (- dot n (A n) u / A n n)).
    destruct (Req_dec (A n n) 0) as [E|E]; [unfold Rdiv in *; rewrite E, Rinv_0 in *; lra|].
    eapply Rle_trans; [exact F|]. right; now field.
  - intros j L; unfold complement. destruct (Req_dec (A n n) 0) as [E|E]; [|now field].
    destruct (Req_dec (A n j) 0) as [->|J]; [unfold Rdiv; ring|].
    assert (j < n)%nat by (destruct (Nat.eq_dec j n); [congruence|lia]).
    specialize (F (basis j) (- (form n A (basis j) + 1) / (2 * A n j))). rewrite dot_basis, E in F by easy.
    replace (2 * _ * A n j) with (- (form n A (basis j) + 1)) in F by now field. lra.
Qed.

(** ** Closure (lemma K2) *)

Lemma psd_rank_one n a : psd n (fun i j => a i * a j).
Proof. split; [intros i j _ _; ring|]. intros; rewrite form_rank_one; nra. Qed.

Lemma psd_add n A B : psd n A -> psd n B -> psd n (fun i j => A i j + B i j).
Proof.
  intros [S F] [T G]; split; [intros i j ? ?; now rewrite S, T|].
  intros u; rewrite (form_linear n A B _ 1) by (intros; ring). specialize (F u); specialize (G u); lra.
Qed.

Lemma psd_constant n c : 0 <= c -> psd n (fun _ _ => c).
Proof. intros; apply (psd_ext _ _ _ (psd_rank_one n (fun _ => sqrt c))). intros; now apply sqrt_sqrt. Qed.

(** Schur's product theorem: split off the last row of A as a matrix of rank one. *)
Lemma psd_mul n : forall A B, psd n A -> psd n B -> psd n (fun i j => A i j * B i j).
Proof.
  induction n; intros A B PA PB; [apply definite_psd, definite_0|].
  destruct (psd_eliminated n A PA) as [H [PC Z]]. pose proof (proj1 PA) as SA; pose proof (proj1 PB) as SB.
  split; [intros i j ? ?; now rewrite SA, SB|]. intros u.
  rewrite (form_linear _ (fun i j => complement n A i j * B i j) (fun i j => A n i * B i j * A n j) _ (/ A n n))
    by (intros; unfold complement, Rdiv; ring).
  apply Rplus_le_le_0_compat; [|apply Rmult_le_pos].
  - rewrite form_zero_row; [apply (IHn _ _ PC (psd_less _ _ PB))| |intros; rewrite Z by easy; ring].
    intros i j ? ?; now rewrite SB, (complement_symmetric _ n _ SA).
  - destruct H as [H| <-]; [left; now apply Rinv_0_lt_compat|rewrite Rinv_0; lra].
  - eapply Rle_trans; [apply (proj2 PB (fun i => A n i * u i))|]. right. apply sum_ext; intros i _.
    replace (dot _ (fun j => A n i * B i j * A n j) u) with (A n i * dot (S n) (B i) (fun j => A n j * u j));
      [ring|symmetry; apply sum_scale; intros; ring].
Qed.

Lemma psd_scale n c A : 0 <= c -> psd n A -> psd n (fun i j => c * A i j).
Proof. intros; apply psd_mul; auto using psd_constant. Qed.

Lemma psd_pow n A d : psd n A -> psd n (fun i j => A i j ^ d).
Proof. intros; induction d; simpl; [apply psd_constant; lra|now apply psd_mul]. Qed.

(** A PSD matrix is PSD on every list of its indices, with repeats. *)
Lemma psd_sites n l A f : (forall i, (i < n)%nat -> (f i < l)%nat) -> psd l A -> psd n (fun i j => A (f i) (f j)).
Proof.
  intros L [S H]; split; [intros i j ? ?; auto|]. intros u. specialize (H (gather n f u)). unfold form in *.
  rewrite dot_comm, <- dot_gather, dot_comm in H by easy.
  erewrite dot_ext; [exact H|easy|]. intros; now apply (dot_gather n l f (A (f i))).
Qed.
