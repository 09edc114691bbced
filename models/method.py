"""The interface that every compared method implements.

Throughout, an image is a float tensor (B, 3, H, W) in [-1, 1], and a mask is (B, 1, H, W) with 1 on the leaf.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from torch import Tensor, nn
from torch.optim import Optimizer

from bench.models.optim import constant

FULL_SIZE = 256

type Track = Literal["harmonization", "ablation", "translation"]
type Losses = dict[str, Tensor]


@dataclass(frozen=True, kw_only=True)
class Scale:
    """How large a network is built. The defaults give the published one."""

    size: int = FULL_SIZE  # side of the square training images, in pixels
    width: float = 1.0  # factor on every channel count

    def __post_init__(self) -> None:
        if self.size < 32 or self.size % 8:
            raise ValueError(f"size must be a multiple of 8, from 32 up, not {self.size}")
        if self.width <= 0:
            raise ValueError(f"width must be above 0, not {self.width}")

    @property
    def levels(self) -> int:
        """How often the image can be halved, up to the published 8."""
        return min(8, self.size.bit_length() - 1)

    def channels(self, published: int) -> int:
        return max(4, round(published * self.width))


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How a method's authors trained it."""

    batch: int
    epochs: int = 0
    steps: int = 0  # in place of epochs, for a recipe that counts iterations
    schedule: Callable[[float], float] = constant  # share of the budget spent -> factor on the learning rate
    epoch_size: Callable[[int, int], int] = max  # sizes of the two domains -> images in an epoch
    relights: bool = False  # trains on lighting changes like those that the `relit` column tests

    replayable: bool = False  # `step` has no state or branch in Python, so a GPU may record it once and replay it

    def __post_init__(self) -> None:
        if bool(self.epochs) == bool(self.steps):
            raise ValueError("a recipe states either epochs or steps")


class Batch(NamedTuple):
    """Harmonization: composites and their real photos. Translation: unpaired photos of the two classes."""

    image: Tensor
    mask: Tensor
    target: Tensor
    target_mask: Tensor


class Method(nn.Module):
    """One row of a leaderboard. It owns its networks, losses, optimisers and training step.

    `__init__` builds what inference needs, which is all that a finished checkpoint keeps. `start_training` builds
    the rest.
    """

    name: ClassVar[str]
    variant: ClassVar[str] = ""  # in a checkpoint, tells a subclass that keeps its parent's name from the parent
    track: ClassVar[Track] = "harmonization"  # the table that its row is in
    recipe: ClassVar[Recipe | None] = None  # None: there is nothing to train
    # True: it learns from composites and their photos, and may change only the leaf. False: it learns from unpaired
    # photos of two classes, and turns a healthy photo into a diseased one. Declaring a track sets this to match.
    harmonizes: ClassVar[bool] = True
    any_size: ClassVar[bool] = False  # `forward` takes photos at their own resolution
    channels_last: ClassVar[bool] = False  # it works in that faster memory layout, in which `Tensor.view` may fail
    # The networks that a long training on a GPU compiles: names of modules, of lists of them, or of its own functions.
    compiled: ClassVar[tuple[str, ...]] = ()
    has_ablations: ClassVar[bool] = False  # it is the full model of the ablation table
    full_precision = False  # it predicts in float32, which converted weights need to match their authors' outputs

    def __init_subclass__(cls) -> None:
        if "track" in vars(cls) and "harmonizes" not in vars(cls):
            cls.harmonizes = cls.track != "translation"

    def __init__(self, scale: Scale) -> None:
        super().__init__()
        self.scale = scale
        self.net = self.build(scale)

    def build(self, scale: Scale) -> nn.Module:
        """Return the inference network, initialised."""
        return nn.Identity()

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        """Return the output image. The harness pastes a harmonizer's background back."""
        return self.net(image, mask)

    def start_training(self) -> list[Optimizer]:
        """Add the modules that only training needs, and return every optimiser."""
        raise NotImplementedError

    def augment(self, batch: Batch, progress: float) -> Batch:
        """Apply the recipe's augmentation, when the share `progress` of the budget is spent."""
        return batch

    def step(self, batch: Batch) -> Losses:
        """Update every network once, without waiting on the device, and return named scalar losses."""
        raise NotImplementedError
