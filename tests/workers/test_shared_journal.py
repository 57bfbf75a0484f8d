import numpy as np

from saliq_schemas.explanations import Explanation, ExplanationRequest
from saliq_store.entries import Entry
from saliq_workers.runner.shared_journal import SharedJournal


def test_a_job_resumes_only_from_the_scores_of_its_own_kind_of_device(store):
    entry = Entry(Explanation(request=ExplanationRequest(model="m")))
    store.explanations.submit(entry, {"image": b"image"})
    lease = store.backlog.claim(60)
    begun = SharedJournal(store, lease, "cuda")
    begun["original"] = np.arange(3.0)
    begun.save()
    assert not SharedJournal(store, lease, "cpu")
    assert SharedJournal(store, lease, "cuda")["original"].tolist() == [0, 1, 2]
