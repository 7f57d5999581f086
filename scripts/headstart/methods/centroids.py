"""Fine-tuning from a head that starts as a nearest-centroid classifier (Mensink et al., 2013).

Unlike a probe it does not fit the training images already, so the backbone has more to learn.
"""

import torch
from torch.nn.functional import normalize, one_hot

from headstart.methods.base import Method
from headstart.models.network import Network
from headstart.training.evaluation import pooled_features

MOST_EACH = 10  # images of a class


class Centroids(Method):
    name = "centroids"
    title = "Centroids"
    version = 1
    options = {"scale": 10.0}

    def student(self, alpha: float) -> Network:
        task, student = self.task, super().student(alpha)
        labels = task.images.labels
        firsts = [torch.where(labels == label)[0][:MOST_EACH] for label in labels.unique()]
        some = task.images[torch.cat(firsts).tolist()]
        features = pooled_features(task.source, some)
        members = one_hot(some.labels, task.classes).T.to(features)
        means = members @ features / members.sum(1, keepdim=True).clamp(min=1)
        centre = means.mean(0)
        length = (features - centre).square().sum(1).mean().sqrt().clamp(min=1e-12)
        with torch.no_grad():
            student.head.weight.copy_(task.options["scale"] / length * normalize(means - centre))
            student.head.bias.copy_(-student.head.weight @ centre)
        return student
