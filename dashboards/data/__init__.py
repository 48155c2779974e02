"""What the pages show, as plain values. Nothing here imports Streamlit."""
