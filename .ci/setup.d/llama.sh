# A llama.cpp server and the smallest SmolLM2, for the `llama_url` fixture in tests/llama.py.
export LLAMA_SERVER="$TOOLS/llama/bin/llama-server"
export LLAMA_MODEL="$TOOLS/smollm2-135m.gguf"
export LLAMA_TEMPLATE="$PWD/../shared/local-model/tools.jinja"

if [ ! -x "$LLAMA_SERVER" ]; then
    micromamba create -q -y -p "$TOOLS/llama" -c conda-forge 'llama.cpp=*=cpu*'
fi
if [ ! -f "$LLAMA_MODEL" ]; then
    python3 -m venv "$TOOLS/convert"
    "$TOOLS/convert/bin/pip" install -q gguf huggingface_hub numpy
    "$TOOLS/convert/bin/hf" download HuggingFaceTB/SmolLM2-135M-Instruct --local-dir "$TOOLS/smollm2" \
        config.json tokenizer.json tokenizer_config.json model.safetensors
    "$TOOLS/convert/bin/python" ../shared/local-model/to_gguf.py "$TOOLS/smollm2" "$LLAMA_MODEL"
fi
