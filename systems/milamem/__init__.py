"""omh's own small implementation of the MilaMem design. It shares no code with HEAMS's."""
