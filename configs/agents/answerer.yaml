type: agent
# anthropic:MODEL needs ANTHROPIC_API_KEY, and openai:MODEL needs OPENAI_API_KEY, in the environment or in .env.
# With OPENAI_BASE_URL, openai:MODEL is a model of any compatible server.
model_id: openai:gpt-4o-mini
instructions: >-
  Answer briefly, from the memories that you are given.
  If they don't hold the answer, say so.
# The harness recalls for each question and puts the memories in the prompt.
# With recall_only_tool_use, the model decides when to search.
memory_strategy: recall_only_deterministic
model_args:
  temperature: 0
  max_tokens: 256
# in-context hands over the whole history, which has to fit the model.
max_input_tokens: 120000
