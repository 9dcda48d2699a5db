"""Faults for any recipe, put in from outside by wrapping its task."""

from oarlock.worker.runtime import interruption


def _is_training(task):
    """Not in the trial, which comes before the first checkpoint, nor in a guard's comparison."""
    import paddle

    return paddle.is_grad_enabled() and task.context.run.checkpoints.exists()


def at_step(kind, step, fault):
    """A task that calls `fault(task, model)` once, at the start of that step."""

    class Faulty(kind):
        has_struck = False

        def loss(self, model, items):
            if _is_training(self) and self.context.step + 1 == step and not self.has_struck:
                self.has_struck = True
                fault(self, model)
            return super().loss(model, items)

    return Faulty


def scale_weights(factor):
    def fault(task, model):
        for parameter in model.parameters():
            if not parameter.stop_gradient:
                parameter.set_value(parameter.numpy() * factor)

    return fault


def crash(task, model):
    raise KeyboardInterrupt  # nothing is saved on the way out, as with a kill


def ask_to_stop(task, model):
    interruption.requested.set()


def poisoned(kind, layer, is_bad):
    """A task in which that layer gives NaN for any batch that holds a bad item."""

    class Poisoned(kind):
        def loss(self, model, items):
            if not (model.training and any(map(is_bad, items))):
                return super().loss(model, items)
            target = dict(model.named_sublayers())[layer]
            hook = target.register_forward_post_hook(lambda *call: call[-1] * float("nan"))
            hooks = target._forward_post_hooks
            hooks.move_to_end(next(reversed(hooks)), last=False)  # before any guard's
            try:
                return super().loss(model, items)
            finally:
                hook.remove()

    return Poisoned
