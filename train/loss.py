"""The loss of one example. Logits are computed only where a reply's token is predicted."""

from typing import Any

import torch

from epiqal.training.encoding import Example

# What a worker runs when a step has no example left for it: the others would wait for its gradients for ever.
IDLE = Example(tokens=[0, 0], branches=[1, 1], places=[0], targets=[0], weights=[0.0])


def summed_loss(model: Any, example: Example, device: torch.device, *, can_share: bool) -> torch.Tensor:
    """Cross-entropy, summed over the reply's tokens."""
    tokens, branches, places = (
        torch.tensor(values, device=device) for values in (example.tokens, example.branches, example.places)
    )
    shared = branches == 0
    # A token's position is what it would be if its branch stood alone after the shared part.
    positions = torch.arange(len(tokens), device=device) - torch.searchsorted(branches, branches)
    positions += shared.sum() * ~shared
    if can_share or example.branches[-1] == 1:
        inputs = {"input_ids": tokens[None]}
        if example.branches[-1] > 1:
            visible = (shared[None, :] | (branches[:, None] == branches[None, :])).tril()
            inputs |= {"position_ids": positions[None], "attention_mask": visible[None, None]}
        rows, columns = torch.zeros_like(places), places
    else:
        # A row for each branch. Padding comes after all that is predicted, so it needs no mask.
        padded = tokens.new_zeros(example.branches[-1], int(positions.max()) + 1)
        padded[:, : int(shared.sum())] = tokens[shared]
        padded[branches[~shared] - 1, positions[~shared]] = tokens[~shared]
        inputs = {"input_ids": padded}
        rows, columns = branches[places] - 1, positions[places]
    kept, columns = columns.unique(return_inverse=True)
    logits = model(**inputs, use_cache=False, logits_to_keep=kept).logits[rows, columns].float()
    losses = torch.nn.functional.cross_entropy(logits, torch.tensor(example.targets, device=device), reduction="none")
    return (losses * torch.tensor(example.weights, device=device)).sum()
