#!/bin/sh
# A simulated agent that takes no time, so that all the time measured is Bobsled's.
case "$(cat)" in
*'"role": "build"'* | *'"role":"build"'*)
    echo "$$ $(date +%s%N)" >src/changed.txt
    output='{"summary": "Done."}' ;;
*'"role": "routine_review"'* | *'"role":"routine_review"'*)
    output='{"verdict": "approve", "summary": "Fine.", "findings": []}' ;;
*)
    output='{"markdown": "Text.", "tasks": [{"id": "a", "title": "A", "owned_paths": ["src"], "acceptance": ["B"]}]}' ;;
esac
echo "{\"type\": \"result\", \"resolved_model\": null, \"cost_usd\": null, \"output\": $output}"
