(** * The checker's numbers: an exact ratio, or a ratio plus an interval

    Ratios stay exact while they are short, which decides ties and zero pivots. Keeping the ratio apart from
    the interval lets 1 - 10^-5000 be told from 1 at a low precision. *)

Set Warnings "-ambiguous-paths".
From Bignums Require Import BigN BigZ BigQ.
From Interval Require Import Xreal Basic Interval Specific_bigint Specific_ops Float_full.
From CertifiedGP Require Export Statement Matrices Answers.

Module F := SpecificFloat BigIntRadix2.
Module I := FloatIntervalFull F.

Inductive num := Ratio (q : bigQ) | Near (q : bigQ) (i : I.type).

Definition real (q : bigQ) : R := Q2R (BigQ.to_Q q).
Definition inside (i : I.type) (x : R) := contains (I.convert i) (Xreal x).
Definition holds a x := match a with Ratio q => x = real q | Near q i => inside i (x - real q) end.

(** The bits of an interval's ends. No proof depends on the value. *)
Class Precision := bits : bigZ.
Definition precision_of (n : Z) : Precision := BigZ.of_Z n.
Definition bit_count (p : Precision) := Z.to_nat (BigZ.to_Z p).

Lemma real_zero : real BigQ.zero = 0.
Proof. unfold real. rewrite BigQ.spec_0. apply RMicromega.Q2R_0. Qed.
Lemma real_add a b : real (BigQ.add_norm a b) = real a + real b.
Proof. unfold real. now rewrite BigQ.spec_add_norm, Q2R_plus. Qed.
Lemma real_opp a : real (BigQ.opp a) = - real a.
Proof. unfold real. now rewrite BigQ.spec_opp, Q2R_opp. Qed.
Lemma real_mul a b : real (BigQ.mul_norm a b) = real a * real b.
Proof. unfold real. now rewrite BigQ.spec_mul_norm, Q2R_mult. Qed.
Lemma real_inv a : real (BigQ.inv a) = / real a.
Proof.
  unfold real. rewrite BigQ.spec_inv. destruct (Qeq_dec (BigQ.to_Q a) 0) as [E|E]; [|now apply Q2R_inv].
  rewrite E. change (/ 0)%Q with 0%Q. now rewrite RMicromega.Q2R_0, Rinv_0.
Qed.

Definition sign (q : bigQ) := BigQ.compare q BigQ.zero.
Lemma sign_spec q : CompareSpec (real q = 0) (real q < 0) (0 < real q) (sign q).
Proof.
  unfold sign. rewrite BigQ.spec_compare, <- real_zero. unfold real.
  destruct (Qcompare_spec (BigQ.to_Q q) (BigQ.to_Q BigQ.zero)); constructor; auto using Qeq_eqR, Qlt_Rlt.
Qed.

Definition point (z : bigZ) : I.type := let f := Float z BigZ.zero in I.bnd f f.
Lemma inside_point z : inside (point z) (IZR (BigZ.to_Z z)).
Proof.
  unfold inside, point. rewrite I.bnd_correct by easy.
  assert (E : F.toX (Float z BigZ.zero) = Xreal (IZR (BigZ.to_Z z))).
  { unfold F.toX, F.toF. pose proof (BigIntRadix2.mantissa_sign_correct z) as H.
    unfold BigIntRadix2.MtoZ in H. destruct (BigIntRadix2.mantissa_sign z) as [|s p]; [now rewrite H|].
    destruct H as [-> _]. now destruct s. }
  change I.F.toX with F.toX. rewrite E. simpl; lra.
Qed.

Lemma inside_any i x : contains (I.convert i) Xnan -> inside i x.
Proof. intros H. apply contains_Xnan in H. unfold inside. now rewrite H. Qed.
Lemma inside_eq i x y : inside i x -> x = y -> inside i y.
Proof. now intros ? <-. Qed.
Lemma holds_eq a x y : holds a x -> x = y -> holds a y.
Proof. now intros ? <-. Qed.

Section Arithmetic.
Context {p : Precision}.

(** The library adds exactly before it rounds, so 1 + exp(-10^9) would take a billion bits. An end that is
    negligible beside the other term's is first moved outward. The proof needs only that [I.join] widens. *)
Definition dwarfs (big small : F.type) :=
  match big, small with
  | Float m e, Float _ e' => BigZ.ltb (e' + 3 * p)%bigZ e && negb (BigZ.eqb m 0)
  | _, _ => false
  end.
Definition moved (direction : bigZ) (big small : F.type) : F.type :=
  match dwarfs big small, big, small with
  | true, Float _ e, Float m _ => if BigZ.ltb 0 (direction * m) then Float direction (e - p)%bigZ else F.zero
  | _, _, _ => small
  end.
Definition beside a b :=
  match a, b with
  | Float.Ibnd l u, Float.Ibnd l' u' =>
      if dwarfs l l' || dwarfs u u' then I.join b (I.bnd (moved (-1) l l') (moved 1 u u')) else b
  | _, _ => b
  end.
Lemma inside_beside a b x : inside b x -> inside (beside a b) x.
Proof. destruct a, b; try easy. intros H; unfold beside. destruct orb; [apply I.join_correct; now left|easy]. Qed.

Definition add a b := I.add p (beside b a) (beside a b).
Lemma inside_add a b x y : inside a x -> inside b y -> inside (add a b) (x + y).
Proof. intros; apply (I.add_correct p _ _ (Xreal x) (Xreal y)); now apply inside_beside. Qed.

Lemma inside_div a b x y : inside a x -> inside b y -> inside (I.div p a b) (x / y).
Proof.
  intros A B. pose proof (I.div_correct p _ _ _ _ A B) as H. cbn [Xbind2] in H. unfold Xdiv' in H.
  destruct (is_zero y); [now apply inside_any|easy].
Qed.

Definition enclose (q : bigQ) :=
  match q with BigQ.Qz z => point z | BigQ.Qq n d => I.div p (point n) (point (BigZ.Pos d)) end.
Lemma inside_enclose q : inside (enclose q) (real q).
Proof.
  destruct q as [z|n d]; unfold real, enclose, BigQ.to_Q.
  - eapply inside_eq; [apply inside_point|unfold Q2R; simpl; field].
  - eapply inside_eq; [apply inside_div; apply inside_point|]. cbn [BigZ.to_Z].
    rewrite BigN.spec_eqb, BigN.spec_0. pose proof (BigN.spec_pos d).
    destruct (Z.eqb_spec (BigN.to_Z d) 0) as [->|]; unfold Q2R, Rdiv; cbn [Qnum Qden].
    + rewrite Rinv_0; ring.
    + now rewrite Z2Pos.id by lia.
Qed.

Definition whole a :=
  match a with Ratio q => enclose q | Near q i => match sign q with Eq => i | _ => add (enclose q) i end end.
Lemma inside_whole a x : holds a x -> inside (whole a) x.
Proof.
  destruct a as [q|q i]; cbn [holds whole]; [intros ->; apply inside_enclose|]. intros H.
  destruct (sign_spec q); [apply (inside_eq _ _ _ H); lra| |];
    apply (inside_eq _ _ _ (inside_add _ _ _ _ (inside_enclose q) H)); ring.
Qed.

Definition rough i := Near BigQ.zero i.
Lemma holds_rough i x : inside i x -> holds (rough i) x.
Proof. intros H. apply (inside_eq _ _ _ H). rewrite real_zero; ring. Qed.

Definition exact (q : Q) := Ratio (BigQ.of_Q q).
Lemma holds_exact (q : Q) : holds (exact q) q.
Proof. unfold exact, holds, real. now rewrite BigQ.spec_of_Q. Qed.
Definition integer z := exact (inject_Z z).
Lemma holds_integer z : holds (integer z) (IZR z).
Proof. apply (holds_eq _ _ _ (holds_exact _)). unfold Q2R; simpl; field. Qed.
Definition count n := integer (Z.of_nat n).
Lemma holds_count n : holds (count n) (INR n).
Proof. rewrite INR_IZR_INZ. apply holds_integer. Qed.

Definition is_zero a := match a with Ratio q => match sign q with Eq => true | _ => false end | _ => false end.
Lemma is_zero_true a x : holds a x -> is_zero a = true -> x = 0.
Proof. destruct a as [q|]; [|easy]. cbn [holds is_zero]. intros ->. now destruct (sign_spec q). Qed.

(** The same number, made quick to multiply. *)
Definition settle a := match a with Ratio _ => a | _ => rough (whole a) end.
Lemma holds_settle a x : holds a x -> holds (settle a) x.
Proof. destruct a; [easy|]. intros; now apply holds_rough, inside_whole. Qed.

Definition plus a b :=
  match a, b with
  | Ratio q, Ratio r => Ratio (BigQ.add_norm q r)
  | Ratio q, Near r i | Near q i, Ratio r => Near (BigQ.add_norm q r) i
  | Near q i, Near r j => Near (BigQ.add_norm q r) (add i j)
  end.
Lemma holds_plus a b x y : holds a x -> holds b y -> holds (plus a b) (x + y).
Proof.
  destruct a, b; cbn [holds plus]; rewrite real_add; intros A B;
    [|apply (inside_eq _ _ _ B)|apply (inside_eq _ _ _ A)|apply (inside_eq _ _ _ (inside_add _ _ _ _ A B))]; lra.
Qed.

Definition opposite a := match a with Ratio q => Ratio (BigQ.opp q) | Near q i => Near (BigQ.opp q) (I.neg i) end.
Lemma holds_opposite a x : holds a x -> holds (opposite a) (- x).
Proof.
  destruct a; cbn [holds opposite]; rewrite real_opp; intros A; [lra|].
  apply (inside_eq _ _ _ (I.neg_correct _ _ A)); ring.
Qed.

Definition minus a b := plus a (opposite b).
Lemma holds_minus a b x y : holds a x -> holds b y -> holds (minus a b) (x - y).
Proof. intros; now apply holds_plus, holds_opposite. Qed.

Definition is_short q :=
  match q with BigQ.Qz n | BigQ.Qq n _ => BigZ.ltb (BigZ.log2 (BigZ.abs n)) p end &&
  match q with BigQ.Qz _ => true | BigQ.Qq _ d => BigZ.ltb (BigZ.Pos (BigN.log2 d)) p end.

Definition times a b :=
  if is_zero a then a else if is_zero b then b else
  match a, b with
  | Ratio q, Ratio r => let s := BigQ.mul_norm q r in if is_short s then Ratio s else rough (enclose s)
  | _, _ => rough (I.mul p (whole a) (whole b))
  end.
Lemma holds_times a b x y : holds a x -> holds b y -> holds (times a b) (x * y).
Proof.
  intros A B; unfold times.
  destruct (is_zero a) eqn:Z; [apply (holds_eq _ _ _ A); rewrite (is_zero_true _ _ A Z); ring|clear Z].
  destruct (is_zero b) eqn:Z; [apply (holds_eq _ _ _ B); rewrite (is_zero_true _ _ B Z); ring|clear Z].
  pose proof (holds_rough _ _ (I.mul_correct p _ _ _ _ (inside_whole _ _ A) (inside_whole _ _ B))) as H.
  destruct a, b; try exact H. rewrite A, B, <- real_mul. cbv zeta.
  destruct is_short; [reflexivity|apply holds_rough, inside_enclose].
Qed.

Definition inverse a := match a with Ratio q => Ratio (BigQ.inv q) | _ => rough (I.inv p (whole a)) end.
Lemma holds_inverse a x : holds a x -> holds (inverse a) (/ x).
Proof.
  intros A. pose proof (I.inv_correct p _ _ (inside_whole _ _ A)) as H.
  destruct a; [cbn [holds inverse]; now rewrite real_inv, A|]. apply holds_rough.
  cbn [Xbind] in H. unfold Xinv' in H. destruct (Xreal.is_zero x); [now apply inside_any|easy].
Qed.

Definition over a b := times a (inverse b).
Lemma holds_over a b x y : holds a x -> holds b y -> holds (over a b) (x / y).
Proof. intros; now apply holds_times, holds_inverse. Qed.

Definition squared a := times a a.
Lemma holds_squared a x : holds a x -> holds (squared a) x².
Proof. intros; now apply holds_times. Qed.

Fixpoint power a d := match d with O => integer 1 | S d => times a (power a d) end.
Lemma holds_power a x d : holds a x -> holds (power a d) (x ^ d).
Proof. intros; induction d; [apply holds_integer|now apply holds_times]. Qed.

(** The guess is right if q is the square of a ratio. *)
Definition root_guess q :=
  match BigQ.red q with
  | BigQ.Qz n => BigQ.Qz (BigZ.sqrt n) | BigQ.Qq n d => BigQ.Qq (BigZ.sqrt n) (BigN.sqrt d)
  end.
Definition root a :=
  match a with
  | Ratio q => let r := root_guess q in
      match sign r, sign (BigQ.add_norm (BigQ.mul_norm r r) (BigQ.opp q)) with
      | (Eq | Gt), Eq => Ratio r
      | _, _ => rough (I.sqrt p (whole a))
      end
  | _ => rough (I.sqrt p (whole a))
  end.
Lemma holds_root a x : holds a x -> holds (root a) (sqrt x).
Proof.
  intros A. pose proof (holds_rough _ _ (I.sqrt_correct p _ _ (inside_whole _ _ A))) as H.
  destruct a as [q|]; [|exact H]. cbn [root]. generalize (root_guess q); intros r. cbn [holds] in A.
  destruct (sign_spec r); try exact H;
    destruct (sign_spec (BigQ.add_norm (BigQ.mul_norm r r) (BigQ.opp q))) as [E| |]; try exact H;
    rewrite real_add, real_mul, real_opp in E; (replace x with (real r * real r) by lra); apply sqrt_square; lra.
Qed.

(** Adding 1 and taking it away again rounds off a tiny argument, on which the library would be slow. *)
Definition exponential a :=
  if is_zero a then integer 1 else rough (I.exp p (add (add (whole a) (point 1)) (point (-1)))).
Lemma holds_exponential a x : holds a x -> holds (exponential a) (exp x).
Proof.
  intros A; unfold exponential. destruct (is_zero a) eqn:Z.
  - rewrite (is_zero_true _ _ A Z), exp_0. apply holds_integer.
  - apply holds_rough, (I.exp_correct p _ (Xreal x)), (inside_eq _ (x + 1 + -1)); [|ring].
    apply inside_add, (inside_point (-1)). apply inside_add, (inside_point 1). now apply inside_whole.
Qed.

Definition logarithm a := rough (I.ln p (whole a)).
Lemma holds_logarithm a x : holds a x -> holds (logarithm a) (ln x).
Proof.
  intros A. apply holds_rough. pose proof (I.ln_correct p _ _ (inside_whole _ _ A)) as H.
  cbn [Xbind] in H. unfold Xln' in H. destruct (Xreal.is_positive x); [easy|now apply inside_any].
Qed.

Definition half_turn (_ : unit) := rough (I.pi p).
Lemma holds_half_turn : holds (half_turn tt) PI.
Proof. apply holds_rough, I.pi_correct. Qed.

(** Any number from a to b. *)
Definition between a b := rough (I.join (whole a) (whole b)).
Lemma holds_between a b x y z : holds a x -> holds b y -> x <= z <= y -> holds (between a b) z.
Proof.
  intros A B. intros; apply holds_rough, (contains_connected _ x y); [| |easy];
    apply I.join_correct; [left|right]; now apply inside_whole.
Qed.

(** ** Signs *)

Definition above_zero a :=
  match a with
  | Ratio q => surely match sign q with Gt => true | _ => false end
  | _ => match I.sign_strict (whole a) with Xgt => Yes | Xund => Unsure Ending | _ => No Ending end
  end.
Lemma above_zero_yes a x : above_zero a = Yes -> holds a x -> 0 < x.
Proof.
  intros H A. pose proof (inside_whole _ _ A) as W. pose proof (I.sign_strict_correct (whole a)) as S.
  destruct a as [q|]; cbn [above_zero] in H; [rewrite A; now destruct (sign_spec q)|].
  destruct I.sign_strict; try discriminate. apply (S _ W).
Qed.

Definition nonnegative a :=
  match a with
  | Ratio q => surely match sign q with Lt => false | _ => true end
  | _ => match I.sign_large (whole a) with
         | Xgt | Xeq => Yes
         | _ => match I.sign_strict (whole a) with Xlt => No Ending | _ => Unsure Ending end
         end
  end.
Lemma nonnegative_yes a x : nonnegative a = Yes -> holds a x -> 0 <= x.
Proof.
  intros H A. pose proof (inside_whole _ _ A) as W. pose proof (I.sign_large_correct (whole a)) as S.
  destruct a as [q|]; cbn [nonnegative] in H; [rewrite A; destruct (sign_spec q); (discriminate || lra)|].
  destruct I.sign_large; try (destruct I.sign_strict; discriminate); [|apply (S _ W)].
  specialize (S _ W). injection S; lra.
Qed.

Definition at_most a b := nonnegative (minus b a).
Lemma at_most_yes a b x y : at_most a b = Yes -> holds a x -> holds b y -> x <= y.
Proof. intros H A B. pose proof (nonnegative_yes _ _ H (holds_minus _ _ _ _ B A)). lra. Qed.

Definition below a b := above_zero (minus b a).
Lemma below_yes a b x y : below a b = Yes -> holds a x -> holds b y -> x < y.
Proof. intros H A B. pose proof (above_zero_yes _ _ H (holds_minus _ _ _ _ B A)). lra. Qed.

Definition equal a b := let d := minus b a in nonnegative d <&> nonnegative (opposite d).
Lemma equal_yes a b x y : equal a b = Yes -> holds a x -> holds b y -> x = y.
Proof.
  intros H A B. apply both_yes in H as [G H]. pose proof (holds_minus _ _ _ _ B A) as D.
  pose proof (nonnegative_yes _ _ G D). pose proof (nonnegative_yes _ _ H (holds_opposite _ _ D)). lra.
Qed.

Definition different a b := some 2 (fun i => if (i =? 0)%nat then below a b else below b a).
Lemma different_yes a b x y : different a b = Yes -> holds a x -> holds b y -> x <> y.
Proof.
  intros H A B. apply some_yes in H as [i [_ H]].
  destruct (i =? 0)%nat; [pose proof (below_yes _ _ _ _ H A B)|pose proof (below_yes _ _ _ _ H B A)]; lra.
Qed.

Definition unknown := rough I.nai.
Lemma holds_unknown x : holds unknown x.
Proof. now apply holds_rough. Qed.

Definition larger a b :=
  if is_yes (at_most a b) then b else if is_yes (at_most b a) then a else between a b.
Lemma holds_larger a b x y : holds a x -> holds b y -> holds (larger a b) (Rmax x y).
Proof.
  intros A B; unfold larger.
  destruct (is_yes (at_most a b)) eqn:H; [now rewrite Rmax_right by apply (at_most_yes _ _ _ _ (is_yes_yes _ H) A B)|].
  destruct (is_yes (at_most b a)) eqn:G; [now rewrite Rmax_left by apply (at_most_yes _ _ _ _ (is_yes_yes _ G) B A)|].
  apply holds_rough, I.join_correct. apply Rmax_case; [left|right]; now apply inside_whole.
Qed.

(** A dot product that does not compute a_i where u_i is 0. *)
Fixpoint weighted n (a u : nat -> num) :=
  match n with
  | O => integer 0
  | S n => let c := u n in if is_zero c then weighted n a u else plus (weighted n a u) (times (a n) c)
  end.
Lemma holds_weighted n a u x y : (forall i, holds (a i) (x i)) -> (forall i, holds (u i) (y i)) ->
  holds (weighted n a u) (dot n x y).
Proof.
  intros A U; induction n; [apply holds_integer|]. rewrite dot_S. cbn [weighted].
  destruct (is_zero (u n)) eqn:Z; [|now apply holds_plus, holds_times].
  apply (holds_eq _ _ _ IHn). rewrite (is_zero_true _ _ (U n) Z); ring.
Qed.
End Arithmetic.

Declare Scope num_scope.
Delimit Scope num_scope with num.
Bind Scope num_scope with num.
Infix "+" := plus : num_scope.
Infix "-" := minus : num_scope.
Infix "*" := times : num_scope.
Infix "/" := over : num_scope.
Notation "- a" := (opposite a) : num_scope.

Global Opaque holds exact integer count is_zero settle plus opposite minus times inverse over squared power root
  exponential logarithm half_turn between unknown larger above_zero nonnegative at_most below equal different weighted.

(** Proves [holds a x] where a and x are the same formula. *)
Ltac encloses :=
  cbv beta; rewrite ?memo_same;
  lazymatch goal with
  | |- holds (exact _) _ => apply holds_exact
  | |- holds (integer _) _ => apply holds_integer
  | |- holds (count _) _ => apply holds_count
  | |- holds (half_turn _) _ => apply holds_half_turn
  | |- holds (settle _) _ => apply holds_settle; encloses
  | |- holds (plus _ _) _ => apply holds_plus; encloses
  | |- holds (minus _ _) _ => apply holds_minus; encloses
  | |- holds (opposite _) _ => apply holds_opposite; encloses
  | |- holds (times _ _) _ => apply holds_times; encloses
  | |- holds (over _ _) _ => apply holds_over; encloses
  | |- holds (inverse _) _ => apply holds_inverse; encloses
  | |- holds (squared _) _ => apply holds_squared; encloses
  | |- holds (power _ _) _ => apply holds_power; encloses
  | |- holds (root _) _ => apply holds_root; encloses
  | |- holds (exponential _) _ => apply holds_exponential; encloses
  | |- holds (larger _ _) _ => apply holds_larger; encloses
  | |- holds unknown _ => apply holds_unknown
  | |- holds (logarithm _) _ => apply holds_logarithm; encloses
  | |- holds (weighted _ _ _) _ => apply holds_weighted; intro; encloses
  | |- _ => eauto
  end.
