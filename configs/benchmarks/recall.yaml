# Generated questions that ship with omh. Without an agent, it scores retrieval and costs nothing.
type: recall
