import torch
from torch import nn

from models.optim import adam, descend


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


def test_a_step_under_mixed_precision_sees_the_weights_of_the_step_before():
    net, x = nn.Linear(1, 1), torch.ones(1, 1)
    with torch.autocast("cpu", torch.bfloat16):
        descend(adam(net, lr=0.5), before := net(x).sum())
        assert net(x) < before - 0.9
