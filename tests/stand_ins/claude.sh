#!/bin/sh
# A stand-in for `claude -p [PROMPT]`: it answers with the first note, and judges by looking for the gold answer.
# Each call adds a line to ~/calls. ~/claude.sh may redefine `trouble`, which sees the kind of call and its question.
reply() {
    printf '{"result": "%s", "total_cost_usd": %s, "usage": {"input_tokens": 9, "output_tokens": 3}}' "$1" "$price"
    exit
}
after() {
    found=${prompt#*"$1"}
    found=${found%%"
"*}
}
trouble() { :; }

prompt=$2 price=0.05
# The shell is slow on a long text, so of a prompt on standard input only the question is read.
[ "$2" = --output-format ] && /bin/cat >"$HOME/prompt" && prompt="NOTES: $(/usr/bin/tail -n 1 "$HOME/prompt")"
[ -f "$HOME/claude.sh" ] && . "$HOME/claude.sh"
case $prompt in
    *"GOLD ANSWER:"*) kind=verdict ;;
    NOTES:*) kind=memory ;;
    *) kind=none ;;
esac
after "QUESTION: "
question=$found
echo "$kind|$question|$ANTHROPIC_API_KEY|$OPENAI_API_KEY" >>"$HOME/calls"
[ -f "$HOME/.claude/login" ] || [ -n "$ANTHROPIC_API_KEY" ] || { echo "Not logged in" >&2 && exit 1; }
trouble
[ $kind = memory ] && case $prompt in *"1. "*) after "1. " && reply "$found" ;; esac
[ $kind = verdict ] || reply "I don't know."
after "GOLD ANSWER: "
case ${prompt#*"GENERATED ANSWER: "} in
    *"$found"*) reply 'It has the gold answer. {\"label\": \"CORRECT\"}' ;;
    *) reply 'It lacks the gold answer. {\"label\": \"WRONG\"}' ;;
esac
