"""A model that says whether one text follows from another, which makes a judge that needs no server."""

from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from vsrl.engines.responder import Responder
from vsrl.models.cpu_linear import CPULinears
from vsrl.models.loading import best_device, choose_dtype, explained
from vsrl.perception.pretrained import load_network, run

MAX_TOKENS = 512


class Entailment:
    def __init__(self, name: str, label: int) -> None:
        self._network = load_network(AutoModelForSequenceClassification, name)
        self._tokenizer = AutoTokenizer.from_pretrained(name, split_special_tokens=True)
        self._label = label
        self._linears = CPULinears([self._network.to(choose_dtype("auto", best_device()))])

    def entailment(self, premise: str, hypothesis: str) -> float:
        """The probability that the hypothesis follows from the premise."""
        inputs = self._tokenizer(premise, hypothesis, truncation=True, max_length=MAX_TOKENS, return_tensors="pt")
        with self._linears.in_use():
            return float(run(self._network, inputs).logits[0].float().softmax(-1)[self._label])


def load_judge(name: str) -> Entailment | Responder:
    with explained(name):
        labels = {label.lower(): number for label, number in (AutoConfig.from_pretrained(name).label2id or {}).items()}
    return Entailment(name, labels["entailment"]) if "entailment" in labels else Responder(name)
