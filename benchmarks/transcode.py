"""Decode a video and encode it as an overlay is, with nothing drawn: transcode.py IN OUT."""

import sys

import av

with av.open(sys.argv[1]) as source, av.open(sys.argv[2], "w") as target:
    decoder = source.streams.video[0].codec_context
    stream = target.add_stream(
        "libx264", source.streams.video[0].average_rate, {"preset": "superfast", "crf": "23"}
    )
    stream.codec_context.width, stream.codec_context.height = decoder.width, decoder.height
    decoder.thread_type = stream.codec_context.thread_type = "AUTO"
    for frame in source.decode(video=0):
        frame.pict_type = 0  # let the encoder choose
        target.mux(stream.encode(frame))
    target.mux(stream.encode())
