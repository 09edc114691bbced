"""The Gradio app. It reads what the other stages wrote, and calls the functions that the command line calls."""
