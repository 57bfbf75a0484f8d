"""Points of reference that see the model's gradients."""

import numpy as np

from benchmarks.comparison.models import network
from saliq.methods.meaningful_perturbation.objective import SOFTEN, MaskObjective, Shifts
from saliq_schemas.plans import MaskOptions

MASK_OPTIONS = MaskOptions(grid=(28, 28), shift=4)


def grad_cam(model, box, pixels, top):
    import torch
    from pytorch_grad_cam import GradCAM
    from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

    def as_picture(tokens):
        return tokens[:, 1:].unflatten(1, (14, 14)).permute(0, 3, 1, 2)

    net, reshape = network(model), as_picture if model == "vit-tiny" else None
    layer = net.layer4 if model == "resnet-18" else net.blocks[-1]
    tensor = torch.from_numpy(box.space.place(pixels[None]))
    with GradCAM(net, [layer.norm1 if reshape else layer], reshape) as cam:
        return cam(tensor.requires_grad_(), [ClassifierOutputTarget(top)])[0]


def autograd_mask(model, box, pixels, top):
    """The deletion game as its authors play it: 300 steps of Adam at a rate of 0.1."""
    import torch

    net, o = network(model).requires_grad_(False), MASK_OPTIONS
    shifts, rng = Shifts(pixels, o), np.random.default_rng(0)
    # The mask's enlargement is the same linear map along both axes.
    rows = torch.from_numpy(
        SOFTEN(np.eye(28, dtype="f")[:, :, None], (224, 1), np)[:, :, 0].T.copy()
    )

    def chance(probe, u):
        start, end = torch.from_numpy(
            box.space.place(probe.centre + [[[[0]]], [[[1]]]] * probe.direction)
        )
        return net((start + (rows @ u @ rows.T) * (end - start))[None]).softmax(1)[0, top]

    u = torch.zeros(o.shape, requires_grad=True)
    original, optimiser = chance(shifts.none(), u).item(), torch.optim.Adam([u], 0.1)
    for _ in range(300):
        optimiser.zero_grad()
        slopes = sum((u.diff(dim=axis).abs() ** o.beta).sum() for axis in (0, 1))
        (chance(shifts.random(rng), u) / original + o.l1 * u.sum() + o.tv * slopes).backward()
        optimiser.step()
        u.data.clamp_(0, 1)
    return u.detach().numpy()


def mask_figures(box, pixels, top, u):
    """A mask's objective over 16 fresh shifts, and the share of probability that it leaves."""
    goal = MaskObjective(MASK_OPTIONS, box(box.space.place(pixels[None]))[0, top])
    shifts, rng = Shifts(pixels, MASK_OPTIONS), np.random.default_rng(1)
    probes = [shifts.none()] + [shifts.random(rng) for _ in range(16)]
    left, *losses = (goal.loss(box(probe.compose(u[None], box.space))[0, top]) for probe in probes)
    return {"objective": float(np.mean(losses) + goal.penalty(u)), "left": float(left)}
