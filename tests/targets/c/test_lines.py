import smnn_compile
from tests.support import stripes
from tests.targets.c.test_floating import assert_holds


def test_the_c_code_of_a_net_with_pieces_holds():
    model = smnn_compile.build(*stripes(240, 2), radius=0.02, net="lines", epochs=20)
    assert model.definition.net.pieces > 1
    assert assert_holds(model.firmware()).exact_rows
