(** * The checker of a run, and its soundness

    It follows the algorithm along the claimed picks, and computes the posterior itself. *)

From CertifiedGP Require Export Steps Validation.

Fixpoint same_data (a b : data) :=
  match a, b with
  | [], [] => true
  | (i, x) :: a, (j, y) :: b => (i =? j) && Qeq_bool x y && same_data a b
  | _, _ => false
  end.
Lemma same_data_true a : forall b, same_data a b = true -> real_history a = real_history b.
Proof.
  induction a as [|[i x] a IH]; intros [|[j y] b]; try easy. cbn [same_data].
  intros [[->%Nat.eqb_eq E%Qeq_bool_iff%Qeq_eqR]%andb_prop H%IH]%andb_prop. cbn. now f_equal; [f_equal|].
Qed.

Section Checker.
Context {p : Precision}.
Variables (given : input) (c : claims) (hints : symmetries).
Notation P := (problem_of given).

Definition check_trace D := about Trace (surely (same_data (trace c) D)).
Definition check_unfinished (D : data) := surely (Z.of_nat (length D) <? horizon given)%Z.

(** The run stops after the history D, with no further pick. *)
Definition check_end D g :=
  check_trace D <&>
  match ending c, because c with
  | Complete, HorizonReached => surely (Z.of_nat (length D) =? horizon given)%Z
  | AcquisitionInconclusive, ToleranceExceeded refused => check_unfinished D <&> check_refused given hints D g refused
  | AcquisitionInconclusive, NoUsablePick => check_unfinished D <&> check_no_pick given D
  | _, _ => No Ending
  end <&> check_state given D g (enclosures c).

(** The witness, if the run is said to stop at a singular matrix and no steps are left. *)
Definition singular_after (rest : list step) :=
  match rest, ending c, because c with [], PosteriorSolveUnavailable, CovarianceSingular u => Some u | _, _, _ => None end.

Definition is_unobserved (rest : list step) :=
  match rest, ending c, because c with [], ObservationUnavailable, OracleUnavailable => true | _, _, _ => false end.

Fixpoint check_steps (rest : list step) D g :=
  match rest with
  | [] => check_end D g
  | this :: rest =>
      check_unfinished D <&> check_pick given hints D g this <&>
      match answer_to (answered_by given) (call_number given D) (pick this) with
      | None => surely (is_unobserved rest) <&> check_trace D <&> check_state given D g (enclosures c)
      | Some y =>
          let D' := D ++ [(pick this, y)] in
          match singular_after rest with
          | Some u => check_trace D' <&> about Witness (check_null given D' u) <&> check_state given D g (enclosures c)
          | None => about (Definite (length D')) (above_zero (pivot_at given g (pick this))) <&>
                    check_steps rest D' (observe given D' g (pick this) y)
          end
      end
  end.

Fixpoint check_initial (rest : data) D g :=
  match rest with
  | [] => check_steps (steps c) D g
  | (x, y) :: rest =>
      let D' := D ++ [(x, y)] in
      about (Definite (length D')) (above_zero (pivot_at given g x)) <&> check_initial rest D' (observe given D' g x y)
  end.

Definition check_no_state := match enclosures c with None => Yes | _ => No State end.

Definition check_run :=
  about Sizes (perhaps (well_formed given)) <&>
  match ending c with
  | InadmissibleModel =>
      surely (length (steps c) =? 0) <&> check_trace [] <&> check_no_state <&> check_fault given (because c)
  | _ =>
      check_admissible given <&>
      match singular_after (steps c) with
      | Some u => check_trace (initial_data given) <&> check_no_state <&> about Witness (check_null given (initial_data given) u)
      | None => check_initial (initial_data given) [] (prior given)
      end
  end.

(** ** Soundness *)

Notation T := (real_history (trace c)).

(** What is claimed from the history H on, where the steps in [rest] are still to come. *)
Definition rest_holds H rest := forall last picks,
  (exists s, continues P H last picks (Result (ending c) T s (picks ++ picks_of rest)) /\ state_enclosed P (enclosures c) s) /\
  reason_holds P T (because c) (ending c) /\ (exists later, T = H ++ later) /\
  forall n this, nth_error rest n = Some this -> step_holds P (firstn (length H + n) T) this.

Lemma check_trace_yes D : check_trace D = Yes -> T = real_history D.
Proof. now intros H%about_yes%surely_yes%same_data_true. Qed.

Lemma singular_some rest u : singular_after rest = Some u ->
  rest = [] /\ ending c = PosteriorSolveUnavailable /\ because c = CovarianceSingular u.
Proof. unfold singular_after. destruct rest, (ending c); try discriminate. destruct (because c); now intros [= ->]. Qed.

Lemma unobserved_true rest : is_unobserved rest = true ->
  rest = [] /\ ending c = ObservationUnavailable /\ because c = OracleUnavailable.
Proof. unfold is_unobserved. destruct rest, (ending c); try discriminate. now destruct (because c). Qed.

Lemma first_step H later this rest : T = H ++ later -> step_holds P H this ->
  (forall n next, nth_error rest n = Some next -> step_holds P (firstn (S (length H + n)) T) next) ->
  forall n next, nth_error (this :: rest) n = Some next -> step_holds P (firstn (length H + n) T) next.
Proof.
  intros E A B [|n] next; [intros [= <-]; now rewrite E, firstn_app_2, app_nil_r|]. rewrite Nat.add_succ_r. apply B.
Qed.

Section Admissible.
Hypothesis valid : admissible P.

Lemma is_ready D s : check_unfinished D = Yes -> among_candidates P (real_history D) -> posterior P (real_history D) s ->
  ready P (real_history D) s.
Proof.
  intros U%surely_yes%Z.ltb_lt A S. split; [easy|split; [unfold unfinished; now rewrite real_length|]].
  intros; now apply (variance_range given D).
Qed.

Lemma check_end_yes D g : check_end D g = Yes -> tracks given D g -> rest_holds (real_history D) [].
Proof.
  intros [E%check_trace_yes [H State]%both_yes]%both_yes [A [s [S Shown]]]%tracks_posterior last picks.
  apply (check_state_yes _ _ _ s) in State; try assumption. rewrite E, app_nil_r.
  assert (G : continues P (real_history D) last picks (Result (ending c) (real_history D) (Some s) picks) /\
              reason_holds P (real_history D) (because c) (ending c)).
  { destruct (ending c); try discriminate; destruct (because c); try discriminate.
    - split; [|reflexivity]. apply at_horizon; [easy|]. rewrite real_length. now apply Z.eqb_eq, surely_yes.
    - apply both_yes in H as [U H]. destruct (check_refused_yes _ _ _ _ s valid A S Shown _ H).
      split; [apply no_pick; auto using is_ready|now split].
    - apply both_yes in H as [U H]. destruct (check_no_pick_yes _ _ s H).
      split; [apply no_pick; auto using is_ready|now split]. }
  split; [now exists (Some s)|split; [easy|split; [exists []; now rewrite app_nil_r|now intros [|]]]].
Qed.

Lemma check_steps_yes rest : forall D g, check_steps rest D g = Yes -> tracks given D g -> rest_holds (real_history D) rest.
Proof.
  induction rest as [|this rest IH]; [apply check_end_yes|]. intros D g H Tracks last picks.
  destruct (tracks_posterior _ _ _ Tracks) as [A [s [S Shown]]]. cbn [check_steps] in H. cbv zeta in H.
  apply both_yes in H as [Ready [Pick H]%both_yes]. apply (is_ready _ s) in Ready; try assumption.
  destruct (check_pick_yes _ _ _ _ s valid A S Shown _ Pick) as [Selects Step].
  assert (O : oracle P (call P (real_history D)) (pick this) =
              option_map Q2R (answer_to (answered_by given) (call_number given D) (pick this))) by now rewrite call_same.
  destruct answer_to as [y|]; [destruct (singular_after rest) as [u|] eqn:Singular|].
  - apply singular_some in Singular as [-> [-> ->]].
    parts H; intros E%check_trace_yes [U Z]%check_null_yes State. rewrite real_more in *.
    apply (check_state_yes _ _ _ s) in State; try assumption.
    split; [|split; [now rewrite E|split; [eauto|apply (first_step _ _ _ _ E Step); now intros [|]]]].
    exists (Some s); split; [|easy]. rewrite E.
    apply (observation _ _ _ _ _ _ _ _ _ Ready Selects O), not_definite, (null_not_definite _ _ _ U Z).
  - parts H; intros Pivot H. apply IH in H; [|apply tracks_observe; try assumption; [apply valid|apply Selects]].
    destruct (H (Some s) (picks ++ [(pick this, Q2R (delta this))])) as [[s' [Run State]] [Why [[later E] Later]]].
    rewrite real_more, <- ?app_assoc, ?last_length in *.
    split; [|split; [easy|split; [eauto|apply (first_step _ _ _ _ E Step Later)]]].
    exists s'; split; [|easy]. apply (observation _ _ _ _ _ _ _ _ _ Ready Selects O Run).
  - parts H; intros [-> [-> ->]]%unobserved_true E%check_trace_yes State.
    apply (check_state_yes _ _ _ s) in State; try assumption. pose proof E as E'. rewrite <- app_nil_r in E'.
    split; [|split; [easy|split; [eauto|apply (first_step _ _ _ _ E' Step); now intros [|]]]].
    exists (Some s); split; [|easy]. rewrite E. apply (no_observation _ _ _ _ _ _ _ Ready Selects O).
Qed.

Lemma check_initial_yes rest : forall D g, check_initial rest D g = Yes -> tracks given D g ->
  among_candidates P (real_history rest) -> rest_holds (real_history (D ++ rest)) (steps c).
Proof.
  induction rest as [|[x y] rest IH]; intros D g H Tracks A; [rewrite app_nil_r; now apply (check_steps_yes _ _ g)|].
  cbn [check_initial] in H. cbv zeta in H. parts H; intros Pivot H.
  apply IH in H; [now rewrite <- app_assoc in H| |apply (Forall_inv_tail A)].
  apply tracks_observe; try assumption; [apply valid|apply (Forall_inv A)].
Qed.
End Admissible.

Lemma no_state_yes : check_no_state = Yes -> state_enclosed P (enclosures c) None.
Proof. unfold check_no_state. now destruct (enclosures c). Qed.

Theorem check_run_yes : check_run = Yes -> certified given c.
Proof.
  intros [W%about_yes%perhaps_yes H]%both_yes. split; [easy|]. revert H.
  set (admitted := check_admissible given <&> _). intros H.
  assert (admitted = Yes \/ ending c = InadmissibleModel) as [G|E] by (destruct (ending c); auto).
  - clear H. apply both_yes in G as [V%check_admissible_yes H]. destruct singular_after as [u|] eqn:Singular.
    + apply singular_some in Singular as [-> [-> ->]].
      parts H; intros ->%check_trace_yes State%no_state_yes [U Z]%check_null_yes.
      split; [|split; [easy|now intros [|]]]. exists None; split; [|easy].
      apply (valid _ _ V), not_definite, (null_not_definite _ _ _ U Z).
    + apply (check_initial_yes V) in H; [|apply tracks_prior|apply V].
      destruct (H None []) as [[s [Run State]] [Why [_ Steps]]]. split; [|easy].
      exists s; split; [|easy]. apply (valid _ _ V Run).
  - rewrite E in *. parts H; intros ->%length_zero_iff_nil ->%check_trace_yes State%no_state_yes Why.
    apply (check_fault_yes _ _ []) in Why. split; [|split; [easy|now intros [|]]].
    exists None; split; [|easy]. apply invalid, (fault_inadmissible _ _ _ Why).
Qed.
End Checker.
