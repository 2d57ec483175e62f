(** * With the exact selector, the algorithm has one result *)

From CertifiedGP Require Export Posterior.

Section Uniqueness.
Variable P : problem.
Hypothesis exact_selector : select P = Exact.

Definition same_state (a b : option state) :=
  match a, b with
  | None, None => True
  | Some s, Some s' =>
      time s = time s' /\ forall x, (x < M P)%nat -> mean s x = mean s' x /\ variance s x = variance s' x
  | _, _ => False
  end.

Definition same_result (r r' : result) :=
  let (status, trace, s, picks) := r in let (status', trace', s', picks') := r' in
  status = status' /\ trace = trace' /\ picks = picks' /\ same_state s s'.

Lemma posterior_same D s s' : posterior P D s -> posterior P D s' -> same_state (Some s) (Some s').
Proof. intros A B. split; [now rewrite (proj1 A), (proj1 B)|]. intros; now apply (posterior_unique P D). Qed.

Lemma selects_moves D s s' j d : posterior P D s -> posterior P D s' -> selects P D s j d -> selects P D s' j d.
Proof.
  intros A B. assert (E : forall x, (x < M P)%nat -> score P D s' x = score P D s x)
    by (intros x X; unfold score; now destruct (posterior_unique P D s s' x A B X) as [-> ->]).
  unfold selects. rewrite exact_selector. intros [J [W [Z L]]].
  repeat split; try easy; intros; rewrite !E by lia; auto.
Qed.

Lemma selects_unique D s j d j' d' : selects P D s j d -> selects P D s j' d' -> j = j' /\ d = d'.
Proof.
  unfold selects. rewrite exact_selector. intros [J [W [-> L]]] [J' [W' [-> L']]]. split; [|easy].
  specialize (W _ J'); specialize (W' _ J).
  destruct (Nat.lt_total j j') as [H|[H|H]]; [apply L' in H|easy|apply L in H]; lra.
Qed.

Lemma continues_unique D last picks r : continues P D last picks r ->
  forall last' r', continues P D last' picks r' -> same_state last last' -> same_result r r'.
Proof.
  (* Two different branches have hypotheses that contradict each other. *)
  induction 1; intros last' r' [] Same; unfold ready, unfinished in *;
    repeat match goal with H : _ /\ _ |- _ => destruct H end; try lia; try (now repeat split);
    try match goal with H : ~ definite _ _, G : posterior _ _ _ |- _ => destruct H; apply G end;
    match goal with A : posterior _ _ ?s, B : posterior _ _ ?s' |- _ =>
      pose proof (posterior_same _ _ _ A B) as Now;
      try match goal with No : forall j d, ~ selects _ _ _ j d, H : selects _ _ _ _ _ |- _ =>
        exfalso; eapply No, selects_moves; [| |exact H]; eassumption end;
      try match goal with H : selects _ _ s _ _, G : selects _ _ s' _ _ |- _ =>
        destruct (selects_unique _ _ _ _ _ _ (selects_moves _ _ _ _ _ A B H) G) as [<- <-] end
    end;
    try congruence; try (now do 3 (split; [easy|]));
    try match goal with X : (?x < M P)%nat, H : forall x, _ -> 0 <= _ |- _ =>
      specialize (H x X); destruct (proj2 Now x X); exfalso; lra end.
  eapply IHcontinues; [|exact Now]. now replace y with y0 by congruence.
Qed.

Theorem returns_unique r r' : returns P r -> returns P r' -> same_result r r'.
Proof. intros [|? ? H] [|? ? G]; try easy. now apply (continues_unique _ _ _ _ H _ _ G). Qed.
End Uniqueness.
