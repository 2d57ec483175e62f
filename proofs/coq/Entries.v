(** * The entries of a kernel: their enclosures, which of them are equal, and whether the matrix is PSD *)

From CertifiedGP Require Export Kernels Posterior Definiteness.

Section Enclosures.
Context {p : Precision}.
Variable X : list (list Q).

Definition enclose_distance (scales : list (nat * Q)) i j :=
  let a := nth i X [] in let b := nth j X [] in
  fold_right (fun d total => squared ((exact (item a (fst d)) - exact (item b (fst d))) / exact (snd d)) + total)%num
    (integer 0) scales.
Lemma holds_distance scales i j : holds (enclose_distance scales i j) (squared_distance (reals X) scales i j).
Proof. unfold enclose_distance, squared_distance, reals, cell. induction scales; cbn [fold_right]; encloses. Qed.

Definition enclose_inner columns i j :=
  let a := nth i X [] in let b := nth j X [] in
  fold_right (fun d total => exact (item a d) * exact (item b d) + total)%num (integer 0) columns.
Lemma holds_inner columns i j : holds (enclose_inner columns i j) (inner_product (reals X) columns i j).
Proof. unfold enclose_inner, inner_product, reals, cell. induction columns; cbn [fold_right]; encloses. Qed.

(** The Matérn functions of two orders in a row. *)
Fixpoint enclose_matern order z : num * num :=
  match order with
  | O => let e := exponential (- z) in (e, (integer 1 + z) * e)%num
  | S q => let (a, b) := enclose_matern q z in
      (b, b + z * z / ((integer 2 * count q + integer 1) * (integer 2 * count q + integer 3)) * a)%num
  end.
Lemma holds_matern order a z : holds a z ->
  holds (fst (enclose_matern order a)) (matern order z) /\ holds (snd (enclose_matern order a)) (matern (S order) z).
Proof.
  intros A; induction order as [|q IH]; [cbn [enclose_matern matern fst snd]; split; encloses|].
  rewrite matern_SS. cbn [enclose_matern]. destruct enclose_matern, IH. cbn [fst snd] in *. split; encloses.
Qed.

Fixpoint enclose_entry (f : kernel) i j : num :=
  match f with
  | Table rows => table rows i j
  | Constant c => exact c
  | RBF scales => exponential (- (enclose_distance scales i j / integer 2))
  | Matern q scales => fst (enclose_matern q (root ((integer 2 * count q + integer 1) * enclose_distance scales i j)))
  | RationalQuadratic alpha scales =>
      power (inverse (integer 1 + enclose_distance scales i j / (integer 2 * count alpha))) alpha
  | Polynomial offset degree columns => power (exact offset + enclose_inner columns i j) degree
  | Sum a b => enclose_entry a i j + enclose_entry b i j
  | Product a b => enclose_entry a i j * enclose_entry b i j
  end%num.
Lemma holds_entry f i j : holds (enclose_entry f i j) (entry (reals X) f i j).
Proof.
  pose proof holds_distance. pose proof holds_inner.
  induction f; cbn [enclose_entry entry]; try apply holds_matern; encloses. apply holds_table.
Qed.
End Enclosures.

(** No enclosure can show that two irrational entries are equal, but their rational arguments can be compared.
    At this precision they stay exact. *)
Definition exactly : Precision := precision_of 65536.

Fixpoint same_arguments X (f : kernel) i j i' j' : answer :=
  match f with
  | Table rows => @equal exactly (table rows i j) (table rows i' j')
  | Constant _ => Yes
  | RBF scales | Matern _ scales | RationalQuadratic _ scales =>
      @equal exactly (@enclose_distance exactly X scales i j) (@enclose_distance exactly X scales i' j')
  | Polynomial _ _ columns =>
      @equal exactly (@enclose_inner exactly X columns i j) (@enclose_inner exactly X columns i' j')
  | Sum a b | Product a b => same_arguments X a i j i' j' <&> same_arguments X b i j i' j'
  end.
Lemma same_arguments_yes X f i j i' j' : same_arguments X f i j i' j' = Yes -> entry (reals X) f i j = entry (reals X) f i' j'.
Proof.
  induction f; cbn [same_arguments entry]; intros H;
    try (now rewrite (equal_yes _ _ _ _ H (holds_distance _ _ _ _) (holds_distance _ _ _ _)));
    try (now parts H; intros; rewrite IHf1, IHf2).
  - apply (equal_yes _ _ _ _ H); apply holds_table.
  - easy.
  - now rewrite (equal_yes _ _ _ _ H (holds_inner _ _ _ _) (holds_inner _ _ _ _)).
Qed.

Fixpoint has_table (f : kernel) :=
  match f with Table _ => true | Sum a b | Product a b => has_table a || has_table b | _ => false end.

Fixpoint same_point (a b : list Q) :=
  match a, b with
  | [], [] => true
  | x :: a, y :: b => if Qeq_bool x y then same_point a b else false
  | _, _ => false
  end.
Lemma same_point_true a : forall b, same_point a b = true -> forall d, Q2R (item a d) = item b d.
Proof.
  induction a as [|x a IH]; intros [|y b]; simpl; try easy. destruct (Qeq_bool x y) eqn:E; [|easy].
  intros H [|d]; [now apply Qeq_eqR, Qeq_bool_iff|exact (IH b H d)].
Qed.

Definition same_site X f a b :=
  if a =? b then true else if has_table f then false else same_point (nth a X []) (nth b X []).
Lemma same_site_true X f a b : same_site X f a b = true -> forall c, entry (reals X) f c a = entry (reals X) f c b.
Proof.
  unfold same_site. destruct (Nat.eqb_spec a b) as [->|_]; [easy|]. destruct (has_table f) eqn:T; [easy|].
  intros H c. pose proof (same_point_true _ _ H : forall d, reals X a d = reals X b d) as E.
  assert (D : forall l, squared_distance (reals X) l c a = squared_distance (reals X) l c b)
    by (induction l as [|d l IH]; simpl; [|rewrite E, IH]; easy).
  assert (I : forall l, inner_product (reals X) l c a = inner_product (reals X) l c b)
    by (induction l as [|d l IH]; simpl; [|rewrite E, IH]; easy).
  induction f; simpl in *; rewrite ?D, ?I; try easy; apply Bool.orb_false_elim in T as [? ?]; now rewrite IHf1, IHf2.
Qed.

Section Kernel.
Context {p : Precision}.
Variable X : list (list Q).

Definition same_entry f i j i' j' :=
  perhaps ((i =? i') && (j =? j')) <|> merely (same_arguments X f i j i' j') <|>
  equal (enclose_entry X f i j) (enclose_entry X f i' j').
Lemma same_entry_yes f i j i' j' : same_entry f i j i' j' = Yes -> entry (reals X) f i j = entry (reals X) f i' j'.
Proof.
  unfold same_entry; intros H; parts H; intros H.
  - apply andb_prop in H as [->%Nat.eqb_eq ->%Nat.eqb_eq]. easy.
  - now apply same_arguments_yes.
  - apply (equal_yes _ _ _ _ H); apply holds_entry.
Qed.

Fixpoint check_parts n (f : kernel) :=
  match f with
  | Table rows => table_symmetric n rows <&> check_psd n (table rows)
  | Constant c | Polynomial c _ _ => nonnegative (exact c)
  | RBF _ | Matern _ _ | RationalQuadratic _ _ => Yes
  | Sum a b | Product a b => merely (check_parts n a <&> check_parts n b)
  end.
Lemma check_parts_yes n f : check_parts n f = Yes -> psd_parts n f.
Proof.
  induction f; cbn [check_parts psd_parts]; intros H; try easy; parts H; intros;
    eauto using nonnegative_yes, holds_exact.
  eapply check_psd_yes; [eassumption|apply holds_table|now apply table_symmetric_yes].
Qed.

(** By the theorem where it applies, and otherwise by elimination on the candidates. *)
Definition check_kernel n f :=
  match f with
  | Table _ => check_parts n f
  | _ => merely (check_parts n f) <|>
         check_symmetric n (fun i j => same_entry f i j j i) <&> check_psd n (enclose_entry X f)
  end.
Theorem check_kernel_yes n f : check_kernel n f = Yes -> psd n (entry (reals X) f).
Proof.
  intros H. assert (G : (merely (check_parts n f) <|>
      check_symmetric n (fun i j => same_entry f i j j i) <&> check_psd n (enclose_entry X f)) = Yes)
    by (destruct f; try exact H; cbn [check_kernel] in H; now rewrite H).
  parts G; [intros; now apply kernel_is_psd, check_parts_yes|]. intros S G.
  apply (check_psd_yes _ _ _ G); [intros i j; apply holds_entry|].
  apply (check_symmetric_yes _ _ _ S). intros i j; apply same_entry_yes.
Qed.
End Kernel.
