"""Learning without Forgetting (Li and Hoiem, 2016): the source's head keeps giving its outputs."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn.functional import kl_div

from headstart.methods.base import Method
from headstart.models.network import Network
from headstart.training.loop import Step


class LwF(Method):
    name = "lwf"
    title = "LwF"
    version = 1
    guards_against = ("forgetting",)
    alphas = (1, 4, 16)
    options = {"temperature": 3.0}

    @classmethod
    def layers_of(cls, network: Network) -> Sequence[str]:
        network.require_classifier()
        return ()

    def penalty(self, step: Step, alpha: float) -> Tensor:
        source = self.task.source
        [original] = self.remembered(step, lambda images: [source.source_logits(source(images))])
        given, wanted = (
            (logits / self.task.options["temperature"]).log_softmax(1)
            for logits in (source.source_logits(step.activations), original)
        )
        return alpha * kl_div(given, wanted, reduction="batchmean", log_target=True)
