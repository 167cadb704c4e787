# OpenAI's Whisper as it comes. Its capitals, punctuation and digits are turned into the references' words.
method: pretrained
checkpoint: openai/whisper-small  # any size, or a folder
