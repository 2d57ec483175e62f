(** * Deciding definiteness by elimination *)

From CertifiedGP Require Export Numbers.

Section Definiteness.
Context {p : Precision}.

Definition holds_all (a : nat -> nat -> num) (A : matrix) := forall i j, holds (a i j) (A i j).

Definition eliminate n (a : nat -> nat -> num) :=
  let scale := inverse (a n n) in
  let row := memo n (fun j => settle (a n j)) in
  let ratio := memo n (fun j => row j * scale)%num in
  memo n (fun i => let old := a i in let c := row i in memo (S i) (fun j => old j - c * ratio j)%num).
Lemma holds_eliminate n a A : holds_all a A -> holds_all (eliminate n a) (complement n A).
Proof. intros H i j. unfold eliminate, complement, Rdiv. cbv zeta. encloses. Qed.

Fixpoint check_definite n a :=
  match n with O => Yes | S n => above_zero (a n n) <&> check_definite n (eliminate n a) end.

Fixpoint check_psd n a :=
  match n with
  | O => Yes
  | S n => if is_zero (a n n) then all n (fun j => equal (a n j) (integer 0)) <&> check_psd n a
           else nonnegative (a n n) <&> merely (above_zero (a n n)) <&> check_psd n (eliminate n a)
  end.

(** PSD, and not definite. *)
Fixpoint check_singular n a :=
  match n with
  | O => No Verdict
  | S l => if is_zero (a l l) then check_psd n a
           else nonnegative (a l l) <&> merely (above_zero (a l l)) <&> check_singular l (eliminate l a)
  end.

Local Hint Resolve holds_eliminate complement_symmetric symmetric_less above_zero_yes : core.

Lemma check_definite_yes n : forall a A, check_definite n a = Yes -> holds_all a A -> symmetric n A -> definite n A.
Proof.
  induction n; intros a A H; [intros; apply definite_0|]. cbn [check_definite] in H; parts H; intros.
  apply definite_pivot; eauto.
Qed.

Lemma check_psd_yes n : forall a A, check_psd n a = Yes -> holds_all a A -> symmetric n A -> psd n A.
Proof.
  induction n; intros a A H HA S; [apply definite_psd, definite_0|]. cbn [check_psd] in H.
  destruct (is_zero _) eqn:Z; parts H; [intros Row ?|intros; apply psd_pivot; eauto].
  apply psd_zero_row; eauto. intros j J. destruct (Nat.eq_dec j n) as [->|]; [apply (is_zero_true _ _ (HA n n) Z)|].
  eapply equal_yes; [apply (all_yes _ _ Row j); lia|encloses..].
Qed.

Lemma check_singular_yes n : forall a A, check_singular n a = Yes -> holds_all a A -> symmetric n A ->
  psd n A /\ ~ definite n A.
Proof.
  induction n; intros a A H HA S; [easy|]. cbn [check_singular] in H. destruct (is_zero _) eqn:Z.
  - split; [now apply (check_psd_yes _ a)|]. intros [_ D]. apply (is_zero_true _ _ (HA n n)) in Z.
    assert (F : 0 < form (Datatypes.S n) A (extend n (fun _ => 0) 1))
      by (apply D; exists n; rewrite extend_last; split; [lia|lra]).
    rewrite form_extend, Z in F by easy. unfold dot in F. rewrite form_zero, sum_zero in F; intros; lra.
  - parts H; intros _ Pivot H. assert (0 < A n n) by eauto.
    destruct (IHn _ (complement n A) H) as [PC NC]; auto. split; [now apply psd_pivot|].
    intros [_ D]. apply NC; split; [auto|]. intros u [i [L U]].
    assert (F : 0 < form (Datatypes.S n) A (extend n u (- dot n (A n) u / A n n)))
      by (apply D; exists i; rewrite extend_below; auto).
    rewrite form_extend in F by easy. rewrite form_complement.
    eapply Rlt_le_trans; [exact F|]. right; field; lra.
Qed.

Definition check_symmetric n (same : nat -> nat -> answer) := all n (fun i => all i (same i)).
Lemma check_symmetric_yes n same (A : matrix) : check_symmetric n same = Yes ->
  (forall i j, same i j = Yes -> A i j = A j i) -> symmetric n A.
Proof.
  intros H E i j I J. destruct (Nat.lt_total i j) as [L|[->|L]]; [symmetry|easy|];
    apply E, (fun B => all_yes _ _ (all_yes _ _ H _ B) _ L); easy.
Qed.

Definition entries (u : list Q) n := memo n (fun i => exact (item u i)).
Lemma holds_entries u n i : holds (entries u n i) (item u i).
Proof. unfold entries; encloses. Qed.

Definition check_indefinite n (a : nat -> nat -> num) (witness : list Q) :=
  let u := entries witness n in below (weighted n (fun i => weighted n (a i) u) u) (integer 0).
Lemma check_indefinite_yes n a A u : check_indefinite n a u = Yes -> holds_all a A -> form n A (item u) < 0.
Proof.
  intros H HA. pose proof holds_entries. unfold form; rewrite dot_comm. apply (below_yes _ _ _ _ H); encloses.
Qed.

(** ** Tables *)

Definition table (rows : list (list Q)) := fun i => let row := nth i rows [] in fun j => exact (item row j).
Lemma holds_table rows : holds_all (table rows) (cell rows).
Proof. intros i j; apply holds_exact. Qed.

Definition table_symmetric n rows := check_symmetric n (fun i j => equal (table rows i j) (table rows j i)).
Lemma table_symmetric_yes n rows : table_symmetric n rows = Yes -> symmetric n (cell rows).
Proof. intros H; apply (check_symmetric_yes _ _ _ H). intros i j E. apply (equal_yes _ _ _ _ E); apply holds_table. Qed.

Definition check_matrix rows (v : verdict) :=
  let n := length rows in
  about Sizes (perhaps (is_square n rows)) <&>
  about Verdict
    match v with
    | PositiveDefinite => table_symmetric n rows <&> check_definite n (table rows)
    | PositiveSemidefinite => table_symmetric n rows <&> check_singular n (table rows)
    | Indefinite u => table_symmetric n rows <&> check_indefinite n (table rows) u
    | NotSymmetric i j => surely (i <? n) <&> surely (j <? n) <&> different (table rows i j) (table rows j i)
    end.

Theorem check_matrix_yes rows v : check_matrix rows v = Yes -> matrix_certified rows v.
Proof.
  unfold check_matrix; intros H. pose proof (holds_table rows) as T. pose proof table_symmetric_yes.
  destruct v; cbv zeta in H; parts H; intros; (split; [easy|]).
  - eapply check_definite_yes; eauto.
  - eapply check_singular_yes; eauto.
  - split; [auto|eapply check_indefinite_yes; eauto].
  - repeat split; try easy. eapply different_yes; [eassumption|apply T..].
Qed.
End Definiteness.
