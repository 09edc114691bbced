import sys

import torch
from torch import nn

from bench.models.optim import adam, descend


def test_fused_adam_on_channels_last_weights_equals_the_stock_one():
    nets = []
    for fast in True, False:
        torch.manual_seed(0)
        net = nn.Sequential(nn.Conv2d(4, 6, 3), nn.ConvTranspose2d(6, 2, 4), nn.Conv2d(2, 3, 1))
        optimizer = adam(net, lr=0.01) if fast else torch.optim.Adam(net.parameters(), 0.01, (0.5, 0.999))
        nets.append(net.to(memory_format=torch.channels_last) if fast else net)
        for _ in range(4):
            descend(optimizer, net(torch.randn(2, 4, 7, 7)).square().sum())
    torch.testing.assert_close(nets[0].state_dict(), nets[1].state_dict())


def test_the_private_hook_of_adam_still_hands_the_kernel_contiguous_views(monkeypatch):
    net, given = nn.Conv2d(4, 6, 3).to(memory_format=torch.channels_last), []
    monkeypatch.setattr(sys.modules[torch.optim.Adam.__module__], "adam", lambda *lists, **_: given.extend(lists[:4]))
    descend(adam(net, lr=0.01), net(torch.randn(2, 4, 7, 7)).sum())
    assert [(tensors[0].shape, tensors[0].is_contiguous()) for tensors in given] == [((6, 3, 3, 4), True)] * 4


def test_a_step_under_mixed_precision_sees_the_weights_of_the_step_before():
    net, x = nn.Linear(1, 1), torch.ones(1, 1)
    with torch.autocast("cpu", torch.bfloat16):
        descend(adam(net, lr=0.5), before := net(x).sum())
        assert net(x) < before - 0.9
