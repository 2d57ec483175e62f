(** * What the certificate of a maximum over a box says

    This file holds definitions only. A point is a real vector, with zeros after its last column. *)

From CertifiedGP Require Export Statement.

Inductive box_scoring := BoxUCB (beta : Q) | BoxEI (best xi : Q).

Record box_input := {
  low_corner : list Q;
  high_corner : list Q;
  box_kernel : kernel;
  constant_mean : Q;
  observed_x : list (list Q);
  observed_y : list Q;
  noises : list Q;
  added_variance : Q;
  minimize : bool;
  box_rule : box_scoring;
  box_tolerance : Q }.

Record box_claims := { is_complete : bool; best_point : list Q; value : enclosure; log_value : option enclosure }.

Definition point_of (l : list Q) : vector := fun d => item l d.
Definition kernel_value f (x y : vector) := entry (fun i => match i with O => x | _ => y end) f 0 1.

Fixpoint is_stationary (f : kernel) :=
  match f with
  | Table _ | Polynomial _ _ _ => false
  | Constant c => Qle_bool 0 c
  | RBF _ | Matern _ _ | RationalQuadratic _ _ => true
  | Sum a b | Product a b => is_stationary a && is_stationary b
  end.

Section Box.
Variable b : box_input.
Notation t := (length (observed_y b)).
Notation k := (kernel_value (box_kernel b)).

Definition box_fits : bool :=
  forallb (fun x => length x =? length (low_corner b)) (high_corner b :: observed_x b) &&
  (length (observed_x b) =? t) && (length (noises b) =? t) && kernel_fits [low_corner b] (box_kernel b) &&
  match box_rule b with BoxUCB beta => Qle_bool 0 beta | BoxEI _ _ => true end &&
  is_stationary (box_kernel b) && forallb (Qle_bool 0) (noises b) && Qle_bool 0 (added_variance b).

Definition in_box (x : vector) := forall d, item (low_corner b) d <= x d <= item (high_corner b) d.

Definition box_site i := point_of (nth i (observed_x b) []).
Definition box_residual : vector := fun i => item (observed_y b) i - constant_mean b.
Definition box_column x : vector := fun i => k (box_site i) x.
Definition box_C : matrix := fun i j => k (box_site i) (box_site j) + if i =? j then Q2R (item (noises b) i) else 0.

Definition direction := if minimize b then -1 else 1.

(** The point x has the score a. *)
Definition scores x a := exists shift drop,
  inverse_form t box_C (box_column x) box_residual shift /\ inverse_form t box_C (box_column x) (box_column x) drop /\
  let mu := constant_mean b + shift in
  let v := k x x - drop + added_variance b in
  a = match box_rule b with
      | BoxUCB beta => direction * mu + sqrt beta * sqrt v
      | BoxEI best xi => expected_improvement (direction * (mu - best) - xi) v
      end.

(** The tolerance is in prior standard deviations for UCB, and on the logarithm for EI. The ends of [value] are
    decimals that are rounded outward, and whose exponents stop at -9999. *)
Definition within_tolerance (c : box_claims) :=
  let (low, high) := value c in
  match box_rule b, log_value c with
  | BoxUCB _, _ => high - low <= box_tolerance b * sqrt (k (point_of []) (point_of []))
  | BoxEI _ _, Some (log_low, log_high) =>
      log_high - log_low <= box_tolerance b /\
      high <= Rmax low (exp (-9980 * ln 10)) * exp (box_tolerance b + / 2 ^ 40)
  | BoxEI _ _, None => False
  end.

(** The best point scores at least the low ends, and no real point of the box scores more than the high ends. *)
Definition box_certified (c : box_claims) : Prop :=
  box_fits = true /\ definite t box_C /\
  length (best_point c) = length (low_corner b) /\ in_box (point_of (best_point c)) /\
  (exists a, scores (point_of (best_point c)) a /\
     fst (value c) <= a /\ forall e : enclosure, log_value c = Some e -> exp (fst e) <= a) /\
  (forall x a, in_box x -> scores x a ->
     a <= snd (value c) /\ forall e : enclosure, log_value c = Some e -> a <= exp (snd e)) /\
  (is_complete c = true -> within_tolerance c).
End Box.
