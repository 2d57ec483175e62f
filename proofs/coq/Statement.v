(** * What a certificate says

    This file holds definitions only. It gives the meaning of the data that the translation writes, and ends
    with [certified] and [matrix_certified], which are the statements that Coq proves about a certificate. *)

Set Warnings "-ambiguous-paths".
From Coq Require Export QArith Qreals.
From Coquelicot Require RInt.
From CertifiedGP Require Export Algorithm.
Open Scope bool_scope.
Open Scope R_scope.

Coercion Q2R : Q >-> R.

Definition item (l : list Q) i : Q := nth i l 0%Q.
Definition cell (rows : list (list Q)) i j : Q := item (nth i rows []) j.
Definition reals (rows : list (list Q)) : matrix := fun i j => cell rows i j.

(** ** Kernels *)

(** [scales] pairs each column that a kernel reads with its length scale. A variance is a product with a
    constant. *)
Inductive kernel :=
| Table (rows : list (list Q))
| Constant (c : Q)
| RBF (scales : list (nat * Q))
| Matern (p : nat) (scales : list (nat * Q))              (* of order ν = p + 1/2 *)
| RationalQuadratic (alpha : nat) (scales : list (nat * Q))
| Polynomial (offset : Q) (degree : nat) (columns : list nat)
| Sum (a b : kernel)
| Product (a b : kernel).

(** The Matérn function of order p + 1/2, by the recurrence of the Bessel functions K_ν. For p = 2 it is
    (1 + z + z²/3) exp(-z). *)
Fixpoint matern (p : nat) (z : R) : R :=
  match p with
  | O => exp (- z)
  | S O => (1 + z) * exp (- z)
  | S (S q as p') => matern p' z + z * z / ((2 * INR q + 1) * (2 * INR q + 3)) * matern q z
  end.

Section Kernel.
Variable X : matrix.   (* one row of coordinates for each candidate *)

Definition squared_distance (scales : list (nat * Q)) i j : R :=
  fold_right (fun (d : nat * Q) total => ((X i (fst d) - X j (fst d)) / snd d)² + total) 0 scales.
Definition inner_product columns i j : R := fold_right (fun d total => X i d * X j d + total) 0 columns.

Fixpoint entry (f : kernel) (i j : nat) : R :=
  match f with
  | Table rows => cell rows i j
  | Constant c => c
  | RBF scales => exp (- (squared_distance scales i j / 2))
  | Matern p scales => matern p (sqrt ((2 * INR p + 1) * squared_distance scales i j))
  | RationalQuadratic alpha scales => (/ (1 + squared_distance scales i j / (2 * INR alpha))) ^ alpha
  | Polynomial offset degree columns => (offset + inner_product columns i j) ^ degree
  | Sum a b => entry a i j + entry b i j
  | Product a b => entry a i j * entry b i j
  end.
End Kernel.

(** ** Expected improvement and probability of improvement, which extend the algorithm *)

Definition phi x := exp (- (x² / 2)) / sqrt (2 * PI).
Definition Phi x : R := 1 / 2 + @RInt.RInt Hierarchy.R_CompleteNormedModule phi 0 x.

Definition expected_improvement gain v :=
  let u := gain / sqrt v in if Rlt_dec 0 v then sqrt v * (phi u + u * Phi u) else Rmax gain 0.
Definition probability_of_improvement gain v :=
  if Rlt_dec 0 v then Phi (gain / sqrt v) else if Rlt_dec 0 gain then 1 else 0.

Definition largest (l : list R) := fold_right Rmax (hd 0 l) l.
(** The value to improve on: the one given, or else the best observation, or else the best prior mean. *)
Definition incumbent (stated : option Q) (means : list Q) (D : history) : R :=
  match stated, D with
  | Some best, _ => best
  | None, [] => largest (map Q2R means)
  | None, _ => largest (map snd D)
  end.

(** ** The problem *)

Inductive coefficient := Null | Plain (b : Q) | Root (beta : Q) | Schedule (t : nat) (delta : Q).
Inductive scoring :=
  ConfidenceBound (b : list coefficient) | EI (xi : Q) (best : option Q) | PoI (xi : Q) (best : option Q).
Inductive answers := BySite (values : list (option Q)) | ByCall (values : list (option Q)).
Inductive picking := Best | Within (tolerance : Q) | Replay (indices : list nat) (tolerance : option Q).

Record input := {
  candidates : list (list Q);
  means : list Q;
  covariance : kernel;
  noise_variance : Q;
  horizon : Z;
  scored_by : scoring;
  initial_data : list (nat * Q);
  answered_by : answers;
  picked_by : picking }.

Definition coefficient_value (count : nat) (c : coefficient) : option R :=
  match c with
  | Null => None
  | Plain b => Some (Q2R b)
  | Root beta => if Qle_bool 0 beta then Some (sqrt beta) else None
  | Schedule t delta => Some (sqrt (2 * ln (INR count * (INR t + 1)² * PI² / (6 * delta))))
  end.

Definition answer_to (o : answers) (call x : nat) : option Q :=
  match o with BySite values => nth x values None | ByCall values => nth call values None end.

Definition real_history (D : list (nat * Q)) : history := map (fun o => (fst o, Q2R (snd o))) D.

Definition problem_of (given : input) : problem := {|
  M := length (candidates given);
  N := horizon given;
  m := item (means given);
  k := entry (reals (candidates given)) (covariance given);
  noise := noise_variance given;
  rule := match scored_by given with
          | ConfidenceBound b => UCB (map (coefficient_value (length (candidates given))) b)
          | EI xi best => Other (fun D mu => expected_improvement (mu - incumbent best (means given) D - xi))
          | PoI xi best => Other (fun D mu => probability_of_improvement (mu - incumbent best (means given) D - xi))
          end;
  initial := real_history (initial_data given);
  oracle := fun call x => option_map Q2R (answer_to (answered_by given) call x);
  select := match picked_by given with
            | Best => Exact
            | Within tolerance => Approximate (fun _ _ => True) (Some (Q2R tolerance))
            | Replay indices tolerance =>
                Approximate (fun n j => nth_error indices n = Some j) (option_map Q2R tolerance)
            end |}.

(** The sizes fit and the parameters are in range, so no default value above stands in for a missing one. *)

Definition is_square n (rows : list (list Q)) := (length rows =? n) && forallb (fun r => length r =? n) rows.
Definition is_positive (q : Q) := negb (Qle_bool q 0).

Fixpoint kernel_fits (X : list (list Q)) (f : kernel) : bool :=
  let is_column d := forallb (fun row => d <? length row) X in
  let are_scales := forallb (fun d => is_column (fst d) && is_positive (snd d)) in
  match f with
  | Table rows => is_square (length X) rows
  | Constant _ => true
  | RBF scales | Matern _ scales => are_scales scales
  | RationalQuadratic alpha scales => (0 <? alpha) && are_scales scales
  | Polynomial _ _ columns => forallb is_column columns
  | Sum a b | Product a b => kernel_fits X a && kernel_fits X b
  end.

Definition well_formed (given : input) : bool :=
  let count := length (candidates given) in
  (length (means given) =? count) && kernel_fits (candidates given) (covariance given) &&
  match answered_by given with BySite values => (length values =? count) || (count =? 0) | ByCall _ => true end &&
  match scored_by given with
  | ConfidenceBound b =>
      forallb (fun c => match c with Schedule _ d => is_positive d && is_positive (1 - d) | _ => true end) b
  | _ => true
  end.

(** ** The claims *)

Definition enclosure := (Q * Q)%type.
Definition encloses (e : enclosure) (x : R) := fst e <= x <= snd e.

(** A pick, bounds on how far its score is below the best, and perhaps enclosures of the best score and of
    its logarithm. *)
Record step :=
  { pick : nat; delta : Q; floor : Q; best_score : option enclosure; log_best_score : option enclosure }.

(** The reason for the status. A witness is a vector with all its entries. *)
Inductive reason :=
| HorizonReached
| NoCandidates | InvalidHorizon | TooMuchInitialData | SiteNotACandidate | NegativeNoise | InvalidCoefficient
| KernelIndefinite (witness : list Q) | KernelNotSymmetric (i j : nat)
| CovarianceSingular (witness : list Q)
| ToleranceExceeded (refused : step) | NoUsablePick
| OracleUnavailable.

Record claims := {
  ending : status;
  because : reason;
  trace : list (nat * Q);
  steps : list step;
  enclosures : option (nat * list enclosure * list enclosure) }.   (* t, the means and the variances *)

Section Claims.
Variable P : problem.

Definition step_holds D (c : step) :=
  exists s best, posterior P D s /\ (pick c < M P)%nat /\ (best < M P)%nat /\
    (forall x, (x < M P)%nat -> score P D s x <= score P D s best) /\
    encloses (floor c, delta c) (score P D s best - score P D s (pick c)) /\
    (forall e, best_score c = Some e -> encloses e (score P D s best)) /\
    (forall e : enclosure, log_best_score c = Some e -> exp (fst e) <= score P D s best <= exp (snd e)).

Definition proposed D j :=
  match select P with Exact => True | Approximate proposes _ => proposes (call P D) j end.

Definition reason_holds D (why : reason) (s : status) :=
  match why with
  | HorizonReached => s = Complete
  | NoCandidates => s = InadmissibleModel /\ M P = O
  | InvalidHorizon => s = InadmissibleModel /\ (N P < 0)%Z
  | TooMuchInitialData => s = InadmissibleModel /\ (N P < Z.of_nat (length (initial P)))%Z
  | SiteNotACandidate => s = InadmissibleModel /\ ~ among_candidates P (initial P)
  | NegativeNoise => s = InadmissibleModel /\ noise P < 0
  | InvalidCoefficient => s = InadmissibleModel /\ ~ valid_coefficients P
  | KernelIndefinite u => s = InadmissibleModel /\ form (M P) (k P) (item u) < 0
  | KernelNotSymmetric i j => s = InadmissibleModel /\ (i < M P)%nat /\ (j < M P)%nat /\ k P i j <> k P j i
  | CovarianceSingular u =>
      s = PosteriorSolveUnavailable /\ nonzero (length D) (item u) /\
      solves (length D) (C P D) (item u) (fun _ => 0)
  | ToleranceExceeded refused => s = AcquisitionInconclusive /\ proposed D (pick refused) /\ step_holds D refused
  | NoUsablePick => s = AcquisitionInconclusive /\ forall j, (j < M P)%nat -> ~ proposed D j
  | OracleUnavailable => s = ObservationUnavailable
  end.

Definition all_enclosed (l : list enclosure) (v : vector) :=
  length l = M P /\ forall x, (x < M P)%nat -> encloses (nth x l (0, 0)%Q) (v x).

Definition state_enclosed claimed (found : option state) :=
  match claimed, found with
  | None, None => True
  | Some (t, mu, v), Some s => t = time s /\ all_enclosed mu (mean s) /\ all_enclosed v (variance s)
  | _, _ => False
  end.
End Claims.

Definition picks_of (l : list step) := map (fun c => (pick c, Q2R (delta c))) l.

(** The algorithm returns this status, this trace and these picks, with a state inside the enclosures. The
    reason holds, and so do the bounds that are claimed for each step. *)
Definition certified (given : input) (c : claims) : Prop :=
  let P := problem_of given in
  let D := real_history (trace c) in
  well_formed given = true /\
  (exists s, returns P (Result (ending c) D s (picks_of (steps c))) /\ state_enclosed P (enclosures c) s) /\
  reason_holds P D (because c) (ending c) /\
  forall n this, nth_error (steps c) n = Some this -> step_holds P (firstn (length (initial P) + n) D) this.

(** ** The certificate of a matrix *)

Inductive verdict := PositiveDefinite | PositiveSemidefinite | Indefinite (witness : list Q) | NotSymmetric (i j : nat).

Definition matrix_certified (rows : list (list Q)) (v : verdict) : Prop :=
  let n := length rows in
  let A : matrix := cell rows in
  is_square n rows = true /\
  match v with
  | PositiveDefinite => definite n A
  | PositiveSemidefinite => psd n A /\ ~ definite n A
  | Indefinite u => symmetric n A /\ form n A (item u) < 0
  | NotSymmetric i j => (i < n)%nat /\ (j < n)%nat /\ A i j <> A j i
  end.
