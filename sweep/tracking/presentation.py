"""Brings what MLflow shows of a sweep in step with its folder. It writes only what has changed."""

from mlflow import MlflowClient

from sweep.model.spec import Spec
from sweep.tracking import attachments, experiment_description, links, runs, sentences, view
from sweep.tracking.lookup import active_run, find_run
from sweep.tracking.records import EnsembleRecord
from sweep.tracking.runs import NOTE
from sweep.tracking.standings import Standings
from sweep.tracking.text import markdown, shape

_COLOUR = "mlflow.runColor"
_VERDICT = "sweep.verdict"  # a run's tag: the words that its description was given for winning
_LONGEST_SHAPE = 60  # characters for each member, so that five fit in the ensemble's description


def present(client: MlflowClient, experiment_id: str, sweep: Standings) -> None:
    charted = view.charted_runs(sweep)
    _colour_runs(client, charted)
    if sweep.outcome and sweep.outcome.ensemble:
        _link_members(client, experiment_id, sweep, sweep.outcome.ensemble)
    _give_verdict(client, experiment_id, sweep)
    _keep_sources(client, sweep)

    summary = active_run(client, sweep.outcome.run_id if sweep.outcome else None)
    has_report = summary is not None and attachments.has_report(client, summary)
    summary_id = summary.info.run_id if summary and has_report else None
    tags = client.get_experiment(experiment_id).tags
    note = tags.get(NOTE, "")
    linked_id = experiment_description.linked_summary(note, experiment_id)
    is_outdated = linked_id != (sweep.outcome and sweep.outcome.run_id)
    if linked_id and is_outdated and (earlier_summary := find_run(client, linked_id)):
        attachments.withdraw_report(client, earlier_summary)
    wanted = view.saved_views(sweep.record, charted, sweep.ranked)
    wanted[NOTE] = experiment_description.updated(note, sweep, experiment_id, summary_id)
    for key, value in wanted.items():
        if value != tags.get(key, ""):
            client.set_experiment_tag(experiment_id, key, value)


def _give_verdict(client: MlflowClient, experiment_id: str, sweep: Standings) -> None:
    """It heads the winner's description, and leaves that of a run which no longer wins."""
    found = client.search_runs([experiment_id], f"tags.`{_VERDICT}` LIKE '%'")
    runs_by_id = {run.info.run_id: run for run in found}
    winner = active_run(client, sweep.winner.run_id) if sweep.outcome and sweep.winner else None
    verdict = ""
    if winner:
        runs_by_id[winner.info.run_id] = winner
        first, *others = map(markdown, sentences.verdict(sweep))
        explanation = markdown(sentences.explained(sweep.record, sweep.metric))
        verdict = f"**{first}** {' '.join(others)} {explanation}"
    for run_id, run in runs_by_id.items():
        earlier, wanted = run.data.tags.get(_VERDICT, ""), verdict if run is winner else ""
        if earlier == wanted:
            continue
        note = run.data.tags.get(NOTE, "").replace(earlier, "", 1).lstrip("\n")
        client.set_tag(run_id, NOTE, f"{wanted}\n\n{note}" if wanted else note)
        if wanted:
            client.set_tag(run_id, _VERDICT, wanted)
        else:
            client.delete_tag(run_id, _VERDICT)


def _keep_sources(client: MlflowClient, sweep: Standings) -> None:
    """The summary and the winner each get a copy of the user's own files."""
    if not sweep.outcome or not (sources := sweep.sources):
        return
    for run_id in (sweep.outcome.run_id, sweep.winner.run_id if sweep.winner else None):
        if run := active_run(client, run_id):
            attachments.attach_sources(client, run, sources)


def _colour_runs(client: MlflowClient, run_ids: list[str]) -> None:
    """MLflow picks a run's colour by its id, so two of five are often alike."""
    for run_id, colour in zip(run_ids, view.COLOURS, strict=False):
        if run := active_run(client, run_id):
            current = run.data.tags.get(_COLOUR)
            is_chosen_by_user = current is not None and current not in view.COLOURS
            if current != colour and not is_chosen_by_user:
                client.set_tag(run_id, _COLOUR, colour)


def _link_members(
    client: MlflowClient, experiment_id: str, sweep: Standings, ensemble: EnsembleRecord
) -> None:
    """Puts links to the members in place of the sentence that the run was logged with."""
    if run := active_run(client, ensemble.run_id):
        note, sentence = run.data.tags.get(NOTE, ""), runs.ensemble_sentence(ensemble)
        if sentence in note:
            linked = _linked_members(experiment_id, sweep, ensemble)
            client.set_tag(run.info.run_id, NOTE, note.replace(sentence, linked, 1))


def _linked_members(experiment_id: str, sweep: Standings, ensemble: EnsembleRecord) -> str:
    """One paragraph, since MLflow fades out a description from its third line on."""
    trials, members = {trial.number: trial for trial in sweep.trials}, []
    for key, share in ensemble.members.items():
        if isinstance(key, int):
            trial = trials[key]
            page = links.run_page(experiment_id, str(trial.run_id))
            members.append(f"[{trial.name}]({page}) ({share:.0%}, {_network(trial.spec)})")
        else:  # it has no run to link to
            members.append(f"the linear baseline ({share:.0%})")
    return f"**A weighted mean of** {', '.join(members)}."


def _network(spec: Spec) -> str:
    if spec.model:
        return markdown(shape(spec, _LONGEST_SHAPE))
    return f"widths {spec.shape}" if spec.widths else "no hidden layer"
