"""A graph that a layer exports as: its files, and the names and shapes of its tensors."""

from dataclasses import dataclass

ANY_ROWS = 0
MAX_ROWS = 16_384


@dataclass(frozen=True)
class Graph:
    """Inputs and outputs are float32 `[rows, width]`, given here by width. Rows are independent."""

    name: str
    kind: str  # names its arithmetic
    inputs: dict[str, int]
    outputs: dict[str, int]
    constants: dict[str, tuple[int, ...]]
    most_rows: int = MAX_ROWS  # that one call can ever have

    @classmethod
    def projection(cls, name: str, in_width: int, width: int, most_rows: int = MAX_ROWS) -> "Graph":
        return cls(
            name, "project", {"x": in_width}, {"terms": width}, {"weight": (in_width, width)}, most_rows
        )

    def file(self, suffix: str, rows: int = ANY_ROWS) -> str:
        return f"graphs/{self.name}{f'.rows{rows}' if rows else ''}.{suffix}"

    def check(self, found: dict[str, list[int]]) -> None:
        """Compare with a stored graph's tensors, given by their shapes after the row axis."""
        expected = {name: [width] for name, width in (self.inputs | self.outputs).items()}
        if found != expected:
            raise ValueError(f"its tensors are {found}, but the network needs {expected}")
