(** * Exact facts that no enclosure shows: ties by symmetry, merged repeats, and null vectors *)

From Coq Require Import Permutation.
From CertifiedGP Require Export Beliefs.

Section Ties.
Context {p : Precision}.
Variable given : input.
Notation P := (problem_of given).
Notation same := (same_entry (candidates given) (covariance given)).

Definition check_merges (D : data) (d : nat -> num) :=
  let t := length D in
  let first := memo t (fun i =>
    match find (fun j => is_twin given (site_of D j) (site_of D i)) (seq 0 t) with Some j => j | None => i end) in
  all t (fun i => equal (weighted t d (fun j => if i =? first j then integer 1 else integer 0)) (integer 0)).
Lemma check_merges_yes D a d : check_merges D a = Yes -> (forall i, holds (a i) (d i)) ->
  merges_to_zero P (real_history D) d.
Proof.
  unfold check_merges, merges_to_zero. cbv zeta. rewrite real_length. set (first := memo _ _). intros H A.
  exists first; intros i I. rewrite !real_site, <- and_assoc. split.
  - unfold first. rewrite memo_same. destruct find eqn:E; [|easy].
    apply find_some in E as [J%in_seq T%is_twin_true]. easy.
  - unfold gather; rewrite dot_comm. apply (equal_yes _ _ _ _ (all_yes _ _ H i I)); encloses.
    unfold basis. destruct (i =? _); encloses.
Qed.

Definition is_permutation t (l : list nat) := (length l =? t) && forallb (fun i => existsb (Nat.eqb i) l) (seq 0 t).
Lemma is_permutation_true t l : is_permutation t l = true -> Permutation (seq 0 t) l.
Proof.
  intros [L%Nat.eqb_eq H]%andb_prop. apply NoDup_Permutation_bis; [apply seq_NoDup|rewrite seq_length; lia|].
  intros i I. apply (proj1 (forallb_forall _ _) H), existsb_exists in I as [j [J ->%Nat.eqb_eq]]. easy.
Qed.

(** The permutation l of the history takes x to x'. *)
Definition check_symmetry (D : data) x x' (l : list nat) :=
  let t := length D in let pi i := nth i l O in let at_ := site_of D in
  equal (prior_mean given x') (prior_mean given x) <&> same x' x' x x <&>
  all t (fun i => same (at_ (pi i)) x' (at_ i) x) <&>
  perhaps (is_permutation t l) <&>
  all t (fun i => all t (fun j =>
    perhaps (Bool.eqb (pi i =? pi j) (i =? j)) <&> same (at_ (pi i)) (at_ (pi j)) (at_ i) (at_ j))) <&>
  check_merges D (fun i => residual_at given D (pi i) - residual_at given D i)%num.
Lemma check_symmetry_yes D s x x' l : check_symmetry D x x' l = Yes -> psd (M P) (k P) ->
  among_candidates P (real_history D) -> posterior P (real_history D) s -> (x < M P)%nat -> (x' < M P)%nat ->
  mean s x' = mean s x /\ variance s x' = variance s x.
Proof.
  unfold check_symmetry; cbv zeta. intros H; parts H; intros Em Ek Column Perm Block Merges K A S X X'.
  apply (symmetric_tie P K (real_history D) s l); try easy; rewrite ?real_length.
  - now apply is_permutation_true.
  - apply (equal_yes _ _ _ _ Em); apply holds_prior.
  - apply (same_entry_yes _ _ _ _ _ _ Ek).
  - intros i I; split; [|intros j J]; unfold column, C; rewrite !real_site.
    + apply (same_entry_yes _ _ _ _ _ _ (all_yes _ _ Column i I)).
    + pose proof (all_yes _ _ (all_yes _ _ Block i I) j J) as H. parts H; intros ->%Bool.eqb_prop H.
      f_equal. apply (same_entry_yes _ _ _ _ _ _ H).
  - apply (check_merges_yes _ _ _ Merges). intros; apply holds_minus; apply holds_residual.
Qed.

Definition check_null (D : data) (witness : list Q) :=
  let t := length D in let u := entries witness t in
  some t (fun i => different (u i) (integer 0)) <&>
  (merely (equal (noise_at given) (integer 0) <&> check_merges D u) <|>
   all t (fun i => equal (weighted t (fun j =>
     kernel_at given (site_of D i) (site_of D j) + if i =? j then noise_at given else integer 0)%num u) (integer 0))).
Lemma check_null_yes D u : check_null D u = Yes ->
  nonzero (length (real_history D)) (item u) /\ solves (length (real_history D)) (C P (real_history D)) (item u) (fun _ => 0).
Proof.
  unfold check_null; cbv zeta. intros [[i [I U]]%some_yes H]%both_yes. pose proof (holds_entries u (length D)) as E.
  split; [exists i; rewrite real_length; split; [easy|]; apply (different_yes _ _ _ _ U); encloses|].
  clear i I U. parts H; [intros Z H i I|intros H i I].
  - rewrite (merged_solves _ _ _ (check_merges_yes _ _ _ H E) i I).
    rewrite (equal_yes _ _ _ _ Z (holds_noise given) (holds_integer 0)); ring.
  - rewrite real_length in *. apply (equal_yes _ _ _ _ (all_yes _ _ H i I)); encloses.
    + rewrite !real_site. apply holds_kernel.
    + destruct (i =? _); [apply holds_noise|encloses].
Qed.
End Ties.
