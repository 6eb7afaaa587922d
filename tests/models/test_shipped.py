import numpy as np

import scratchnet
from scratchnet import data
from scratchnet.data.warp import warp_cases
from scratchnet.training.warp import warp_scores
from tests.twins import assert_same


def test_the_shipped_cwnl_warps_unseen_digits(backend):
    model, cases = scratchnet.pretrained("cwnl"), warp_cases(data.load("digits").test.images[:6], 1)
    bce, floor = warp_scores(model, cases)
    assert 0 < bce - floor < 0.025
    assert model.drawing_at(4, 5).predict(cases.images, cases.controls).shape == (6, 1, 4, 5)


def test_the_shipped_bsconvnet_is_the_papers_network(backend):
    model = scratchnet.pretrained("bsconvnet")
    assert (model.n_params, model.backend) == (34_954, backend)
    assert all(float(p.min()) >= 0 for name, p in model.params.items() if "nonneg" in name)
    assert_same([model.predict(np.zeros((2, 3, 32, 32))).sum(axis=1)], [np.ones(2)], 1e-5)
