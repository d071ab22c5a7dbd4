"""What the topics share: the figures' style and axes, tables as text, and the page's shell."""
