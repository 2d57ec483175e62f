(** * The search algorithm, over the real numbers

    This file holds definitions only. Candidates are named by their indices 0, ..., M - 1. A vector is a
    function of an index, and only the entries below a stated size matter. *)

From Coq Require Export Reals List.
Export ListNotations.
Open Scope R_scope.

(** ** Linear algebra *)

Definition vector := nat -> R.
Definition matrix := nat -> nat -> R.

(** f 0 + ... + f (n - 1) *)
Fixpoint sum (n : nat) (f : vector) : R := match n with O => 0 | S n => sum n f + f n end.
Definition dot n (a b : vector) := sum n (fun i => a i * b i).
(** uᵀ A u *)
Definition form n (A : matrix) u := dot n u (fun i => dot n (A i) u).

Definition symmetric n (A : matrix) := forall i j, (i < n)%nat -> (j < n)%nat -> A i j = A j i.
Definition nonzero n (u : vector) := exists i, (i < n)%nat /\ u i <> 0.
Definition psd n A := symmetric n A /\ forall u, 0 <= form n A u.
Definition definite n A := symmetric n A /\ forall u, nonzero n u -> 0 < form n A u.

(** A z = b *)
Definition solves n (A : matrix) z (b : vector) := forall i, (i < n)%nat -> dot n (A i) z = b i.
(** q = aᵀ A⁻¹ b *)
Definition inverse_form n A a b q := exists z, solves n A z b /\ q = dot n a z.

(** ** Input and output *)

(** Pairs of a site and an observation, oldest first. *)
Definition history := list (nat * R).

(** The score is the upper confidence bound, with a list of coefficients in which [None] is undefined.
    [Other] extends the algorithm to any function of the history, the mean and the variance. *)
Inductive acquisition := UCB (b : list (option R)) | Other (a : history -> R -> R -> R).

(** [proposes n j] says that an approximate selector may offer candidate j at its call number n. *)
Inductive selector := Exact | Approximate (proposes : nat -> nat -> Prop) (tolerance : option R).

Record problem := {
  M : nat;
  N : Z;
  m : vector;
  k : matrix;
  noise : R;                         (* σ² *)
  rule : acquisition;
  initial : history;
  oracle : nat -> nat -> option R;   (* of the number of the call and the site; None is unavailable *)
  select : selector }.

Inductive status :=
  Complete | InadmissibleModel | PosteriorSolveUnavailable | AcquisitionInconclusive | ObservationUnavailable.

Record state := { time : nat; mean : vector; variance : vector }.

(** A status, a trace, a state if there is one, and each pick with its error δ. *)
Inductive result := Result (_ : status) (_ : history) (_ : option state) (_ : list (nat * R)).

Section Search.
Variable P : problem.

(** ** Validation *)

Definition valid_coefficients :=
  match rule P with
  | UCB b => Z.of_nat (length b) = N P /\
             forall t, (length (initial P) <= t < length b)%nat -> exists bt, nth t b None = Some bt /\ 0 <= bt
  | Other _ => True
  end.

Definition among_candidates (D : history) := Forall (fun o => (fst o < M P)%nat) D.

Definition admissible :=
  (0 < M P)%nat /\ (Z.of_nat (length (initial P)) <= N P)%Z /\ among_candidates (initial P) /\
  psd (M P) (k P) /\ 0 <= noise P /\ valid_coefficients.

(** ** The posterior after the history D. With no observations the sums are empty, which gives the prior. *)

Definition site (D : history) i := fst (nth i D (O, 0)).
Definition residual (D : history) i := snd (nth i D (O, 0)) - m P (site D i).
Definition column D x : vector := fun i => k P (site D i) x.
Definition C D : matrix := fun i j => k P (site D i) (site D j) + if (i =? j)%nat then noise P else 0.

Definition posterior D s :=
  let t := length D in
  time s = t /\ definite t (C D) /\
  forall x, (x < M P)%nat ->
    inverse_form t (C D) (column D x) (residual D) (mean s x - m P x) /\
    inverse_form t (C D) (column D x) (column D x) (k P x x - variance s x).

(** ** Selection *)

Definition score D s x :=
  match rule P with
  | UCB b => mean s x + match nth (length D) b None with Some bt => bt | None => 0 end * sqrt (variance s x)
  | Other a => a D (mean s x) (variance s x)
  end.

Definition call (D : history) := (length D - length (initial P))%nat.

Definition selects D s j delta :=
  (j < M P)%nat /\ (forall x, (x < M P)%nat -> score D s x - delta <= score D s j) /\
  match select P with
  | Exact => delta = 0 /\ forall x, (x < j)%nat -> score D s x < score D s j
  | Approximate proposes tolerance =>
      proposes (call D) j /\ 0 <= delta /\ forall most, tolerance = Some most -> delta <= most
  end.

(** ** The loop *)

Definition unfinished (D : history) := (Z.of_nat (length D) < N P)%Z.
Definition ready D s := posterior D s /\ unfinished D /\ forall x, (x < M P)%nat -> 0 <= variance s x.

(** [continues D last picks r]: with the history D, whose state is still to be computed, the last valid state
    and the picks so far, the algorithm may go on to return r. *)
Inductive continues (D : history) (last : option state) (picks : list (nat * R)) : result -> Prop :=
| not_definite : ~ definite (length D) (C D) ->
    continues D last picks (Result PosteriorSolveUnavailable D last picks)
| at_horizon s : posterior D s -> Z.of_nat (length D) = N P ->
    continues D last picks (Result Complete D (Some s) picks)
| negative_variance s x : posterior D s -> unfinished D -> (x < M P)%nat -> variance s x < 0 ->
    continues D last picks (Result PosteriorSolveUnavailable D last picks)
| no_pick s : ready D s -> (forall j delta, ~ selects D s j delta) ->
    continues D last picks (Result AcquisitionInconclusive D (Some s) picks)
| no_observation s j delta : ready D s -> selects D s j delta -> oracle P (call D) j = None ->
    continues D last picks (Result ObservationUnavailable D (Some s) (picks ++ [(j, delta)]))
| observation s j delta y r : ready D s -> selects D s j delta -> oracle P (call D) j = Some y ->
    continues (D ++ [(j, y)]) (Some s) (picks ++ [(j, delta)]) r ->
    continues D last picks r.

Inductive returns : result -> Prop :=
| invalid : ~ admissible -> returns (Result InadmissibleModel [] None [])
| valid r : admissible -> continues (initial P) None [] r -> returns r.

End Search.
