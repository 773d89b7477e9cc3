"""Run in Inspect's own environment: writes real logs with its mock model. Arguments: FOLDER SAMPLES EPOCHS FORMAT..."""

import sys

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes


def answer(*_):
    output = ModelOutput.from_content("mockllm/model", "yes")
    output.usage = ModelUsage(input_tokens=7, output_tokens=1, total_tokens=8)  # Or it would fetch a tokenizer.
    return output


folder, samples, epochs, *formats = sys.argv[1:]
dataset = [Sample(id=f"q{i}", input="Well?", target="yes" if i % 4 else "never") for i in range(int(samples))]
for log_format in formats:
    task = Task(dataset=dataset, scorer=includes(), epochs=int(epochs), name="agree")
    model = get_model("mockllm/model", custom_outputs=answer)
    (log,) = eval(task, model=model, log_dir=f"{folder}/{log_format}", log_format=log_format, display="none")
    assert log.status == "success", log.error
