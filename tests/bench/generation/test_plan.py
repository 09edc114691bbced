from bench.generation.plan import training_leaves
from bench.synthesis.leaves import LazyLeaf
from tests.helpers import CPU


def leaves(*sources):
    return [LazyLeaf(source, None) for source in sources]


def test_a_photo_with_a_diseased_leaf_in_it_never_becomes_a_healthy_image():
    found = training_leaves({"healthy": leaves("a", "b"), "rust": leaves("b", "c")}, "rust", CPU, "healthy")
    assert ([x.source for x in found.healthy], found.host_label) == (["a"], "healthy")
    found = training_leaves({"healthy": leaves("b"), "rust": leaves("b", "c")}, "rust", CPU, "healthy")
    assert ([x.source for x in found.healthy], found.host_label) == (["b"], None)
