"""A point of a built-in workload: how it is started, and what is sure not to run."""

import shlex

from pydantic import ValidationError

from scalestudy.study.catalog import WORKLOADS, NmtParameters
from scalestudy.study.config import Study
from scalestudy.study.errors import InputError
from scalestudy.study.loading import describe
from scalestudy.study.placeholders import as_text
from scalestudy.study.records import Launch, Parameters, Shape


class Training:
    def __init__(self, where: str, study: Study, point: Parameters) -> None:
        assert study.workload
        self.workload = WORKLOADS[study.workload]
        self._where, self._study, self._point = where, study, point
        known = self.workload.parameters.model_fields
        try:
            self._options = self.workload.parameters.model_validate(
                {name: value for name, value in point.items() if name in known}
            )
        except ValidationError as error:
            detail = error.errors()[0]
            raise self._error(str(detail["loc"][0]), describe(detail)) from None
        self._check_pairs()

    def _error(self, name: str, message: str) -> InputError:
        block = "derived" if name in self._study.derived else "parameters"
        return InputError(f"{self._where}.{block}.{name}: {message}")

    def _check_pairs(self) -> None:
        options = self._options
        if options.bucket_mb and options.gradient_repacking:
            raise self._error("bucket_mb", "and gradient_repacking both size the packs; keep one")
        if isinstance(options, NmtParameters) and (
            bool(options.source_text) != bool(options.target_text)
        ):
            raise self._error("source_text", "and target_text go together; give both")
        if clash := sorted(set(self._study.env) & set(self.env)):
            raise InputError(
                f"{self._where}.env.{clash[0]}: is set by the parameters; "
                "use precision, thread_binding or all_reduce instead"
            )

    @property
    def launch(self) -> Launch:
        """TensorFlow's synchronous parameter server has all replicas in one process."""
        is_server = self._options.variable_update == "parameter_server"
        return "once" if is_server and self.workload.framework == "tensorflow" else "each"

    @property
    def env(self) -> dict[str, str]:
        """What the libraries read as they load, too early for the script to set."""
        options, variables = self._options, {}
        if options.precision != "tf32":
            variables["NVIDIA_TF32_OVERRIDE"] = "0"
        if self.workload.framework == "torch":
            if options.thread_binding != "none":
                variables |= {"OMP_PROC_BIND": options.thread_binding, "OMP_PLACES": "threads"}
            elif "thread_binding" in self._point:
                variables["OMP_PROC_BIND"] = "false"
            if options.all_reduce == "ring":
                variables["NCCL_ALGO"] = "Ring"
        return variables

    def obstacle(self, shape: Shape) -> str | None:
        """What depends on the kind of CPU or GPU is found by the run itself."""
        options = self._options
        if not shape.gpus and options.precision == "tf32":
            return "tf32 needs a GPU"
        if not shape.gpus and options.all_reduce == "nccl":
            return "NCCL needs GPUs"
        if self.workload.framework == "tensorflow" and options.all_reduce == "gloo":
            return "TensorFlow has no gloo; its own all-reduce is ring"
        if self.launch == "once" and shape.nodes > 1:
            return "TensorFlow's parameter_server runs on one node"
        if self._study.scaling == "strong" and options.batch_size < shape.replicas:
            return f"a batch of {options.batch_size} is too small for {shape.replicas} replicas"
        return None

    def command(self, python: str, shape: Shape, profile_dir: str | None) -> str:
        options = self._options.model_dump() | {
            "replicas": shape.replicas,
            "batch_of": "job" if self._study.scaling == "strong" else "replica",
            "device": "gpu" if shape.gpus else "cpu",
        }
        if profile_dir:
            options["profile_dir"] = profile_dir
        arguments = [f"--{name}={as_text(value)}" for name, value in options.items()]
        return shlex.join([python, str(self.workload.script), *arguments])
