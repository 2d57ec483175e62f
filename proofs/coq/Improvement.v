(** * Enclosures of expected improvement and of the probability of improvement *)

From CertifiedGP Require Import Gaussian.
From CertifiedGP Require Export Numbers.

Section Improvement.
Context {p : Precision}.

Definition density a := (exponential (- (squared a / integer 2)) / root (integer 2 * half_turn tt))%num.
Lemma holds_density a x : holds a x -> holds (density a) (phi x).
Proof. intros; unfold density, phi; encloses. Qed.

(** The sum of n terms, and what bounds the rest. *)
Fixpoint series n (a square : num) : num * num :=
  match n with
  | O => (integer 0, a)
  | S n => let (total, rest) := series n a square in
           let term := (rest / count (S (2 * n)))%num in ((total + term)%num, (term * square)%num)
  end.

Definition depth := Nat.div2 (bit_count p).

Definition central a height :=
  let (total, rest) := series depth a (squared a) in
  (integer 1 / integer 2 + height * total + between (integer 0) (integer 1) * rest)%num.
Lemma holds_central a b x : holds a x -> holds b (phi x) -> holds (central a b) (Phi x).
Proof.
  intros A B. unfold central. generalize depth; intros n.
  assert (H : holds (fst (series n a (squared a))) (partial n x) /\ holds (snd (series n a (squared a))) (rest n x)).
  { induction n; [split; [apply holds_integer|apply (holds_eq _ _ _ A); unfold rest; simpl; ring]|].
    rewrite rest_S. cbn [series partial]. destruct series, IHn. cbn [fst snd] in *. split; encloses. }
  destruct series, H, (Phi_series n x) as [theta [T ->]]. encloses.
  apply (holds_between _ _ 0 1); encloses.
Qed.

Fixpoint fraction levels n a :=
  match levels with
  | O => between (integer 0) (inverse a)
  | S levels => inverse (a + count (S n) * fraction levels (S n) a)
  end.
Lemma holds_fraction levels a x : holds a x -> 0 < x ->
  forall n, exists r, holds (fraction levels n a) r /\ is_ratio n x r.
Proof.
  intros A X; induction levels as [|levels IH]; intros n; cbn [fraction].
  - destruct (ratio_bound n x X) as [r [B H]]. exists r; split; [|easy].
    apply (holds_between _ _ 0 (/ x)); encloses. now destruct H.
  - destruct (IH (S n)) as [r [B H]]. eexists; split; [|apply (ratio_step _ _ _ X H)]. encloses.
Qed.

(** Φ(-x) and φ(x) - x Φ(-x), for x > 0. *)
Definition tails a : num * num :=
  let second := fraction depth 1 a in
  let first := (inverse (a + count 1 * second) * density a)%num in (first, (second * first)%num).
Lemma holds_tails a x : holds a x -> 0 < x ->
  holds (fst (tails a)) (Phi (- x)) /\ holds (snd (tails a)) (phi x - x * Phi (- x)).
Proof.
  intros A X. destruct (holds_fraction depth a x A X 1) as [r [B H]]. pose proof (holds_density _ _ A).
  destruct (ratio_step _ _ _ X H) as [_ E], H as [_ F]. rewrite Phi_odd.
  replace (phi x - _) with (repeated 2 x) by (simpl; field). change (1 - Phi x) with (repeated 1 x). rewrite F, E.
  unfold tails; cbn [fst snd]. split; encloses.
Qed.

Definition is_far a := is_yes (above_zero a <&> at_most (count depth) (integer 4 * squared a)).
Lemma is_far_true a x : is_far a = true -> holds a x -> 0 < x.
Proof. unfold is_far; intros H; parts H. eauto using above_zero_yes. Qed.

Definition enclose_ei gain v :=
  if is_zero v then larger gain (integer 0) else if negb (is_yes (above_zero v)) then unknown else
  let s := root v in let u := (gain / s)%num in
  if is_far (- u) then (s * snd (tails (- u)))%num
  else if is_far u then (gain + s * snd (tails u))%num
  else let height := density u in (s * (height + u * central u height))%num.
Lemma holds_ei a b gain v : holds a gain -> holds b v -> holds (enclose_ei a b) (expected_improvement gain v).
Proof.
  intros A B; unfold enclose_ei, expected_improvement. cbv zeta.
  destruct (is_zero b) eqn:Z; [apply (is_zero_true _ _ B) in Z; destruct Rlt_dec; [lra|encloses]|].
  destruct (is_yes _) eqn:V; cbn [negb]; [|encloses]. parts V; intros V. apply (above_zero_yes _ v) in V; [|easy].
  destruct Rlt_dec; [|lra]. pose proof (sqrt_lt_R0 _ V).
  assert (U : holds (a / root b) (gain / sqrt v)) by encloses. pose proof (holds_opposite _ _ U) as W.
  destruct (is_far (- _)) eqn:Low; [|destruct (is_far (a / _)) eqn:High].
  - destruct (holds_tails _ _ W (is_far_true _ _ Low W)) as [_ T]. encloses.
    apply (holds_eq _ _ _ T). rewrite phi_even, Ropp_involutive; ring.
  - destruct (holds_tails _ _ U (is_far_true _ _ High U)) as [_ T]. eapply holds_eq; [encloses|].
    rewrite Phi_odd. field; lra.
  - pose proof (holds_density _ _ U). encloses. now apply holds_central.
Qed.

Definition enclose_pi gain v :=
  if is_zero v then
    if is_yes (above_zero gain) then integer 1 else if is_yes (at_most gain (integer 0)) then integer 0 else unknown
  else if negb (is_yes (above_zero v)) then unknown else
  let u := (gain / root v)%num in
  if is_far (- u) then fst (tails (- u))
  else if is_far u then (integer 1 - fst (tails u))%num
  else central u (density u).
Lemma holds_pi a b gain v : holds a gain -> holds b v -> holds (enclose_pi a b) (probability_of_improvement gain v).
Proof.
  intros A B; unfold enclose_pi, probability_of_improvement. cbv zeta. destruct (is_zero b) eqn:Z.
  { apply (is_zero_true _ _ B) in Z. destruct (Rlt_dec 0 v); [lra|].
    destruct (is_yes (above_zero a)) eqn:H; [|destruct (is_yes (at_most _ _)) eqn:G; [|encloses]].
    - pose proof (above_zero_yes _ _ (is_yes_yes _ H) A). destruct Rlt_dec; [encloses|lra].
    - pose proof (at_most_yes _ _ _ _ (is_yes_yes _ G) A (holds_integer 0)). destruct Rlt_dec; [lra|encloses]. }
  destruct (is_yes (above_zero b)) eqn:V; cbn [negb]; [|encloses].
  parts V; intros V. apply (above_zero_yes _ v) in V; [|easy]. destruct Rlt_dec; [|lra].
  assert (U : holds (a / root b) (gain / sqrt v)) by encloses. pose proof (holds_opposite _ _ U) as W.
  destruct (is_far (- _)) eqn:Low; [|destruct (is_far (a / _)) eqn:High].
  - destruct (holds_tails _ _ W (is_far_true _ _ Low W)) as [T _]. now rewrite Ropp_involutive in T.
  - destruct (holds_tails _ _ U (is_far_true _ _ High U)) as [T _]. eapply holds_eq; [encloses|].
    rewrite Phi_odd; ring.
  - auto using holds_central, holds_density.
Qed.
End Improvement.
