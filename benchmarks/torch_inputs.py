"""What adapting adds to a PyTorch module's own time, for each way of giving its inputs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch
from harness import new_parser, print_header, print_row, timed
from torch import nn

from rulelens.networks.problem import Problem

NUMBER_COUNT = 20
CATEGORY_COUNT = 5
LEVEL_COUNT = 8
EMBEDDING_WIDTH = 4
# The module on its own gets this many rows at a time, which is quicker than all at once.
BATCH_ROWS = 4096
REPEAT_SECONDS = 2.0


def head(input_count: int, width: int) -> nn.Module:
    """Return two hidden layers and two logits."""
    hidden = nn.Linear(input_count, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
    return nn.Sequential(*hidden, nn.Linear(width, 2)).eval()


class Tabular(nn.Module):
    """Numbers beside embedded codes."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(LEVEL_COUNT, EMBEDDING_WIDTH)
        self.head = head(NUMBER_COUNT + CATEGORY_COUNT * EMBEDDING_WIDTH, width)

    def forward(self, x_num: torch.Tensor, x_cat: torch.Tensor) -> torch.Tensor:
        """Return the logits."""
        return self.head(torch.cat([x_num, self.embedding(x_cat).flatten(1)], dim=1))


def cases(row_count: int, width: int) -> Iterator[tuple[str, nn.Module, Any, tuple[torch.Tensor, ...]]]:
    """Yield a name, a module, the rows for rulelens, and the same rows as the module's tensors."""
    rng = np.random.default_rng(0)
    numbers = torch.tensor(rng.normal(size=(row_count, NUMBER_COUNT)), dtype=torch.float32)
    codes = torch.tensor(rng.integers(LEVEL_COUNT, size=(row_count, CATEGORY_COUNT)))
    yield "One tensor", head(NUMBER_COUNT, width), numbers, (numbers,)
    yield "Numbers and codes", Tabular(width), (numbers, codes), (numbers, codes)

    dummies = pd.get_dummies(pd.DataFrame(codes.numpy()).add_prefix("c").astype("category"))
    table = pd.DataFrame(numbers.numpy()).add_prefix("n").join(dummies)
    yield "Table with dummies", head(table.shape[1], width), table, (torch.tensor(table.to_numpy(np.float32)),)


def own_answers(module: nn.Module, tensors: tuple[torch.Tensor, ...]) -> list[torch.Tensor]:
    """Run the module as its author would, on tensors that are ready."""
    batches = zip(*(tensor.split(BATCH_ROWS) for tensor in tensors), strict=True)
    with torch.no_grad():
        return [module(*batch) for batch in batches]


def main() -> None:
    """Print the seconds of the module alone, of queries through the adapter, and of the first reading of the rows."""
    parser = new_parser(__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--width", type=int, default=512, help="the units in each of two hidden layers")
    args = parser.parse_args()
    print_header("Inputs", "Module alone", "Queries", "Added", "With checking and describing X", "Added")
    for name, module, X, tensors in cases(args.rows, args.width):
        own = timed(own_answers, module, tensors, repeat_for=REPEAT_SECONDS).seconds
        problem, first, _ = timed(Problem.of, module, X, repeat_for=REPEAT_SECONDS)
        queries = timed(problem.network.probabilities, problem.rows.copy(), repeat_for=REPEAT_SECONDS).seconds
        print_row(
            name, f"{own:.2f}", f"{queries:.2f}", f"{queries / own - 1:.0%}", f"{first:.2f}", f"{first / own - 1:.0%}"
        )


if __name__ == "__main__":
    main()
