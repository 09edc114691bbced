import pickle

import torch
from torch.utils.data import DataLoader

import bench


def test_images_depend_on_the_seed_the_epoch_and_the_index_alone(few_photos):
    data = bench.GeneratedDataset(few_photos, 4, size=64)
    assert (data.classes, sorted(data.targets)) == (["healthy", "rust"], [0] * 4 + [1] * 4)
    images, labels = next(iter(DataLoader(data, 8)))
    assert (images.shape, labels.tolist(), len(images.flatten(1).unique(dim=0))) == ((8, 3, 64, 64), data.targets, 8)
    loader = DataLoader(data, 2, num_workers=2, persistent_workers=True)
    assert torch.equal(torch.cat([x for x, _ in loader]), images)
    assert torch.equal(pickle.loads(pickle.dumps(data))[3][0], images[3])  # as a spawned worker gets it
    data.set_epoch(1)
    assert not torch.equal(next(iter(loader))[0], images[:2])
