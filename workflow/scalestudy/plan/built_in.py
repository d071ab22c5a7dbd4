"""What the planner needs of a point of any built-in workload."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError

from scalestudy.config.catalog import WORKLOADS
from scalestudy.config.messages import describe
from scalestudy.config.models import Study
from scalestudy.model.errors import InputError
from scalestudy.model.shape import Launch, Shape
from scalestudy.model.values import Parameters

Options = TypeVar("Options", bound=BaseModel)


class BuiltIn(ABC, Generic[Options]):
    def __init__(self, where: str, study: Study, point: Parameters) -> None:
        assert study.workload
        self.workload = WORKLOADS[study.workload]
        self._where, self._study, self._point = where, study, point
        known = self.workload.parameters.model_fields
        try:
            self._options: Options = self.workload.parameters.model_validate(  # type: ignore[assignment]
                {name: value for name, value in point.items() if name in known}
            )
        except ValidationError as error:
            detail = error.errors()[0]
            raise self._error(str(detail["loc"][0]), describe(detail)) from None
        if clash := sorted(set(study.env) & set(self.env)):
            raise InputError(
                f"{where}.env.{clash[0]}: is set by the parameters; "
                "use precision, thread_binding or all_reduce instead"
            )

    def _error(self, name: str, message: str) -> InputError:
        block = "derived" if name in self._study.derived else "parameters"
        return InputError(f"{self._where}.{block}.{name}: {message}")

    @property
    @abstractmethod
    def launch(self) -> Launch: ...

    @property
    @abstractmethod
    def env(self) -> dict[str, str]:
        """What the libraries read as they load, too early for the script to set."""

    @abstractmethod
    def obstacle(self, shape: Shape) -> str | None:
        """What depends on the kind of CPU or GPU is found by the run itself."""

    @abstractmethod
    def command(self, python: str, shape: Shape, profile_dir: str | None) -> str: ...
