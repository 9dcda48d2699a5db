import paddle
import pytest

from oarlock.protocol import explanations


def explained(call):
    with pytest.raises(Exception) as raised:  # noqa: PT011 (Paddle raises many types)
        call()
    return explanations.of_exception(raised.value, in_worker=True)


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (
            lambda: paddle.nn.functional.cross_entropy(paddle.ones([1, 2]), paddle.to_tensor([7])),
            "outside the model's table",
        ),
        (lambda: paddle.nn.Linear(2, 2)(paddle.ones([1, 2], "float64")), "the wrong type"),
        (lambda: paddle.nn.Linear(2, 2)(paddle.ones([1, 3])), "shapes do not fit"),
        (lambda: paddle.ones([2, 3]) + paddle.ones([2, 4]), "shapes do not fit"),
        (lambda: paddle.ones([2, 3]).reshape([4]), "shapes do not fit"),
        (lambda: paddle.ones([1 << 45]), "memory ran out"),
    ],
)
def test_paddle_s_errors_are_put_in_plain_words(call, said):
    assert said in explained(call).message.splitlines()[0]


def test_a_null_pointer_means_that_memory_ran_out():
    problem = ValueError("(InvalidArgument) Pointer C should not be null.")  # as on Windows
    assert explanations.of_exception(problem, in_worker=True).code == "out-of-memory"
