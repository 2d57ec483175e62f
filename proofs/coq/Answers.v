(** * The answers of the checker

    Only [Yes] has a theorem behind it. The other answers tell the user where the check stopped, and whether
    the claim there failed or could not be decided at the precision in use. *)

From Coq Require Import Arith Lia List.

Inductive topic :=
| Sizes | Validation | KernelPSD | Witness | Ending | Trace | Verdict
| Definite (t : nat) | Pick (t : nat) | Shortfall (t : nat) | BestScore (t : nat) | State
| Mean (x : nat) | Variance (x : nat)
| Point | Ceiling | Tolerance.

Inductive answer := Yes | No (_ : topic) | Unsure (_ : topic).

Definition surely (b : bool) := if b then Yes else No Ending.
Definition perhaps (b : bool) := if b then Yes else Unsure Ending.
Definition is_yes a := match a with Yes => true | _ => false end.
Definition about t a := match a with Yes => Yes | No _ => No t | Unsure _ => Unsure t end.
(** For a condition that is sufficient but not necessary. *)
Definition merely a := match a with No t => Unsure t | _ => a end.

(** The second argument is a function so that [vm_compute] runs it only when it is needed. *)
Definition both a (b : unit -> answer) := match a with Yes => b tt | _ => a end.
Definition otherwise a (b : unit -> answer) := match a with Unsure _ => b tt | _ => a end.
Notation "a <&> b" := (both a (fun _ => b)) (at level 61, right associativity).
Notation "a <|> b" := (otherwise a (fun _ => b)) (at level 62, right associativity).

Fixpoint all n (f : nat -> answer) := match n with O => Yes | S n => all n f <&> f n end.
Fixpoint some n (f : nat -> answer) :=
  match n with
  | O => No Ending
  | S n => match some n f with Yes => Yes | No _ => f n | a => merely (f n) <|> a end
  end.

(** A function whose first n values are computed once. *)
Definition memo {A} n (f : nat -> A) : nat -> A :=
  let values := map f (seq 0 n) in fun i => match nth_error values i with Some v => v | None => f i end.

Lemma memo_same {A} n (f : nat -> A) i : memo n f i = f i.
Proof.
  unfold memo. rewrite nth_error_map. destruct (nth_error (seq 0 n) i) as [j|] eqn:E; [|easy].
  assert (i < n) by (rewrite <- (seq_length n 0); apply nth_error_Some; congruence).
  apply (nth_error_nth _ _ 0) in E. rewrite seq_nth in E by easy. now subst.
Qed.

Lemma surely_yes b : surely b = Yes -> b = true. Proof. now destruct b. Qed.
Lemma perhaps_yes b : perhaps b = Yes -> b = true. Proof. now destruct b. Qed.
Lemma is_yes_yes a : is_yes a = true -> a = Yes. Proof. now destruct a. Qed.
Lemma about_yes t a : about t a = Yes -> a = Yes. Proof. now destruct a. Qed.
Lemma merely_yes a : merely a = Yes -> a = Yes. Proof. now destruct a. Qed.
Lemma both_yes a b : both a b = Yes -> a = Yes /\ b tt = Yes. Proof. now destruct a. Qed.
Lemma otherwise_yes a b : otherwise a b = Yes -> a = Yes \/ b tt = Yes. Proof. destruct a; auto. Qed.

Lemma all_yes n f : all n f = Yes -> forall i, i < n -> f i = Yes.
Proof.
  induction n; intros H i L; [lia|]. apply both_yes in H as [A B].
  destruct (Nat.eq_dec i n) as [->|]; [easy|apply IHn; [easy|lia]].
Qed.

Lemma some_yes n f : some n f = Yes -> exists i, i < n /\ f i = Yes.
Proof.
  induction n; simpl; [easy|]. destruct (some n f); intros H.
  - destruct IHn as [i [? ?]]; [easy|exists i; auto].
  - exists n; auto.
  - exists n; split; [auto|]. now destruct (f n).
Qed.

(** Takes apart the hypothesis H, which says that a compound answer is Yes, and reverts the parts in order. *)
Ltac parts H :=
  cbv beta in H;
  lazymatch type of H with
  | both _ _ = Yes => let G := fresh in apply both_yes in H as [H G]; parts G; parts H
  | otherwise _ _ = Yes => apply otherwise_yes in H as [H|H]; parts H
  | about _ _ = Yes => apply about_yes in H; parts H
  | merely _ = Yes => apply merely_yes in H; parts H
  | surely _ = Yes => apply surely_yes in H; parts H
  | perhaps _ = Yes => apply perhaps_yes in H; parts H
  | is_yes _ = true => apply is_yes_yes in H; parts H
  | (_ <? _) = true => apply Nat.ltb_lt in H; revert H
  | (_ <=? _) = true => apply Nat.leb_le in H; revert H
  | (_ =? _) = true => apply Nat.eqb_eq in H; revert H
  | _ => revert H
  end.
