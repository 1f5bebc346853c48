"""The [warehouse] section. Declaring it is the consent to run SQL from the catalog there."""

from typing import Annotated, Self

from pydantic import ByteSize, Field, model_validator

from analysis.measuring.warehouse import Permissions
from headwater.settings.fields import NotNegative, Positive, matching
from headwater.settings.watching import WarehouseLogin

_Schema = Annotated[str, matching(r"([^.]+\.)?[^.]+", "must be a schema or database.schema, such as raw_*")]
_Function = Annotated[str, matching(r"[\w$-]+(\.[\w$-]+)*", "must be a function's name, without brackets")]


class WarehouseSettings(WarehouseLogin):
    schemas: tuple[_Schema, ...] = ()
    functions: tuple[_Function, ...] = ()
    timeout_seconds: Positive = 60
    max_bytes: ByteSize = Field(default=ByteSize(10 * 10**9), ge=1, lt=2**63)  # Also as text, like "10 GB".
    daily_seconds: NotNegative = 600  # With 0, only a click measures.
    wait_seconds: NotNegative = 10  # How long a new change's card waits for its measurement.
    max_suspects: int = Field(default=5, ge=1, le=50)
    block_above_percent: NotNegative | None = None

    @model_validator(mode="after")
    def _one_url_at_most(self) -> Self:
        self._check_url(is_required=False)  # `--warehouse URL` can give it.
        return self

    @property
    def permissions(self) -> Permissions:
        return Permissions(self.schemas, frozenset(name.lower() for name in self.functions))
