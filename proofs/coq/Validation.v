(** * The rules about validation *)

From CertifiedGP Require Export Beliefs.

Section Validation.
Context {p : Precision}.
Variable given : input.
Notation P := (problem_of given).
Notation size := (length (candidates given)).
Notation start := (length (initial_data given)).

Definition usable c := match c with Null => false | Plain q | Root q => Qle_bool 0 q | Schedule _ _ => true end.

Lemma Qle_bool_real q : Qle_bool 0 q = true <-> 0 <= q.
Proof. rewrite Qle_bool_iff, <- RMicromega.Q2R_0. split; [apply Qle_Rle|apply Rle_Qle]. Qed.

Lemma usable_spec c : usable c = true <-> exists b, coefficient_value size c = Some b /\ 0 <= b.
Proof.
  destruct c; cbn [usable coefficient_value].
  - split; [easy|now intros [? []]].
  - rewrite Qle_bool_real. split; [eauto|now intros [? [[= <-] ?]]].
  - destruct Qle_bool; split; eauto using sqrt_pos; [easy|now intros [? []]].
  - split; eauto using sqrt_pos.
Qed.

Definition coefficients_valid :=
  match scored_by given with
  | ConfidenceBound b =>
      (Z.of_nat (length b) =? horizon given)%Z && forallb (fun t => usable (nth t b Null)) (seq start (length b - start))
  | _ => true
  end.
Lemma coefficients_spec : coefficients_valid = true <-> valid_coefficients P.
Proof.
  unfold coefficients_valid, valid_coefficients. cbn [rule initial N problem_of]. destruct (scored_by given); try easy.
  rewrite Bool.andb_true_iff, Z.eqb_eq, forallb_forall, real_length, map_length.
  split; intros [E H]; (split; [easy|]); intros t T; specialize (H t);
    rewrite in_seq, (map_nth (coefficient_value size) b Null), usable_spec in *; apply H; lia.
Qed.

Definition sites_valid := forallb (fun o => fst o <? size) (initial_data given).
Lemma sites_spec : sites_valid = true <-> among_candidates P (initial P).
Proof.
  unfold sites_valid, among_candidates. cbn [initial problem_of]. unfold real_history.
  rewrite Forall_map, Forall_forall, forallb_forall. split; intros H o I; now apply Nat.ltb_lt, H.
Qed.

Definition check_admissible :=
  about Validation (surely (0 <? size) <&> surely (Z.of_nat start <=? horizon given)%Z <&> surely sites_valid <&>
    nonnegative (noise_at given) <&> surely coefficients_valid) <&>
  about KernelPSD (check_kernel (candidates given) size (covariance given)).
Lemma check_admissible_yes : check_admissible = Yes -> admissible P.
Proof.
  unfold check_admissible; intros H; parts H; intros ? ?%Z.leb_le ?%sites_spec Noise ?%coefficients_spec ?%check_kernel_yes.
  pose proof (nonnegative_yes _ _ Noise (holds_noise given)). unfold admissible.
  replace (length (initial P)) with start by (symmetry; apply real_length). tauto.
Qed.

Definition check_fault why :=
  match why with
  | NoCandidates => surely (size =? 0)
  | InvalidHorizon => surely (horizon given <? 0)%Z
  | TooMuchInitialData => surely (horizon given <? Z.of_nat start)%Z
  | SiteNotACandidate => surely (negb sites_valid)
  | NegativeNoise => below (noise_at given) (integer 0)
  | InvalidCoefficient => surely (negb coefficients_valid)
  | KernelIndefinite u => about Witness (check_indefinite size (kernel_at given) u)
  | KernelNotSymmetric i j =>
      about Witness (surely (i <? size) <&> surely (j <? size) <&> different (kernel_at given i j) (kernel_at given j i))
  | _ => No Ending
  end.
Lemma check_fault_yes why D : check_fault why = Yes -> reason_holds P D why InadmissibleModel.
Proof.
  destruct why; try discriminate; cbn [check_fault reason_holds]; intros H; (split; [easy|]); parts H.
  - easy.
  - apply Z.ltb_lt.
  - cbn [initial problem_of]. rewrite real_length. apply Z.ltb_lt.
  - rewrite <- sites_spec. now destruct sites_valid.
  - intros H. apply (below_yes _ _ _ _ H (holds_noise given) (holds_integer 0)).
  - rewrite <- coefficients_spec. now destruct coefficients_valid.
  - intros H. apply (check_indefinite_yes _ _ _ _ H). intros i j; apply holds_kernel.
  - intros I J H. do 2 (split; [easy|]). apply (different_yes _ _ _ _ H); apply holds_kernel.
Qed.
End Validation.

Lemma fault_inadmissible P D why : reason_holds P D why InadmissibleModel -> ~ admissible P.
Proof.
  intros H [? [? [? [[S F] [? ?]]]]]. destruct why; try discriminate; destruct H as [E H]; try discriminate;
    try (lia || tauto || lra).
  - specialize (F (item witness)); lra.
  - destruct H as [? [? []]]; auto.
Qed.
