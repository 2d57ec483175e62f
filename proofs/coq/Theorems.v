(** * The main theorems, for every number of candidates and of observations *)

From CertifiedGP Require Export Checker BoxChecker Uniqueness.

(** The kernel is PSD on any points if its tables are PSD and its constants and offsets are not negative. *)
Theorem kernel_psd n X f : psd_parts n f -> psd n (entry X f).
Proof. apply kernel_is_psd. Qed.

(** C_t stays positive definite for as long as the pivots of its LDLᵀ factor are positive. *)
Theorem covariance_definite P D mu cov x y : psd (M P) (k P) -> conditioned P D mu cov -> (x < M P)%nat ->
  0 < cov x x + noise P -> definite (length (D ++ [(x, y)])) (C P (D ++ [(x, y)])).
Proof. intros K H X Pivot. apply (conditioned_step P K _ _ _ x y H X Pivot). Qed.

(** So the branch [negative_variance] of the algorithm is never taken. *)
Theorem variance_nonnegative P D s x : psd (M P) (k P) -> 0 <= noise P -> among_candidates P D ->
  posterior P D s -> (x < M P)%nat -> 0 <= variance s x.
Proof. intros K Noise A S X. apply (variance_bounds P K Noise D s x A S X). Qed.

(** A pick that the checker accepts is the least-index maximiser, or is within its δ. *)
Theorem pick_selected (p : Precision) given hints D g s c : let P := problem_of given in
  admissible P -> among_candidates P (real_history D) -> posterior P (real_history D) s -> shows given g s ->
  check_pick given hints D g c = Yes -> selects P (real_history D) s (pick c) (delta c).
Proof. intros P V A S Shown H. apply (check_pick_yes _ _ _ _ _ V A S Shown _ H). Qed.

Theorem exact_result_unique P r r' : select P = Exact -> returns P r -> returns P r' -> same_result P r r'.
Proof. intros E; apply (returns_unique P E). Qed.

(** ** Soundness. The precisions and the symmetries are hints: the theorems hold whatever they are. *)

Fixpoint at_precisions (first : Z) (later : list Z) (check : Precision -> answer) :=
  match later with
  | [] => check (precision_of first)
  | next :: later => check (precision_of first) <|> at_precisions next later check
  end.
Lemma at_precisions_yes later : forall first check, at_precisions first later check = Yes -> exists p, check p = Yes.
Proof. induction later; intros first check H; [|apply otherwise_yes in H as [H|H]]; eauto. Qed.

Theorem run_sound first later hints given c :
  at_precisions first later (fun p => check_run given c hints) = Yes -> certified given c.
Proof. intros [p H]%at_precisions_yes. apply (check_run_yes _ _ _ H). Qed.

Theorem matrix_sound first later rows v :
  at_precisions first later (fun p => check_matrix rows v) = Yes -> matrix_certified rows v.
Proof. intros [p H]%at_precisions_yes. apply (check_matrix_yes _ _ H). Qed.

Theorem box_sound first later splits given c :
  at_precisions first later (fun p => check_box given splits c) = Yes -> box_certified given c.
Proof. intros [p H]%at_precisions_yes. apply (check_box_yes _ _ _ H). Qed.

(** Has Coq's kernel run the checker. Only if that fails is it run again, to print its answer. *)
Ltac run_checker :=
  first [ abstract (vm_cast_no_check (eq_refl Yes))
        | lazymatch goal with |- ?check = Yes =>
            let answer := eval vm_compute in check in fail 1 "The checker answers" answer
          end ].
