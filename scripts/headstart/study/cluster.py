"""What a SLURM cluster needs to know."""

from typing import Annotated

from pydantic import Field, PositiveInt

from headstart.study.fields import Settings

SlurmName = Annotated[str, Field(pattern=r"^[\w.,@+-]+$")]


class Slurm(Settings):
    account: SlurmName | None = None
    partition: SlurmName | None = None
    cpu_partition: SlurmName | None = None
    gpu_type: str | None = Field(default=None, pattern=r"^[\w.]+$")  # all that the plugin takes
    max_minutes: PositiveInt = 1440

    def resources(self, *, on_gpu: bool) -> dict[str, str]:
        """Under the names that Snakemake's SLURM plugin gives them."""
        partition = self.partition if on_gpu else self.cpu_partition or self.partition
        named = {
            "slurm_account": self.account,
            "slurm_partition": partition,
            "gpu_model": self.gpu_type if on_gpu else None,
        }
        return {name: value for name, value in named.items() if value}
