"""Routes a world's roles to the pinned CLIs, and those to a scripted model."""

from tests.support.scripted_model import KEY, KEY_VARIABLE, dummy_sign_in

MODELS = {"claude": "claude-sonnet-4-5", "codex": "gpt-5.5", "copilot": "gemini-2.5-pro"}


def use_real_clis(world, model, *, on_login=False, **routes):
    for cli in set(routes.values()):
        world.config["runners"][cli] = (model.login_runner(cli) if on_login else model.runner(cli)) | {
            "simulated": True
        }
        if on_login:
            dummy_sign_in(world.home, cli, cli)
    world.env |= {} if on_login else {KEY_VARIABLE: KEY}
    world.config["routes"] |= {role: {"runner": cli, "model": MODELS[cli]} for role, cli in routes.items()}
