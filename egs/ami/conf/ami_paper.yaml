# Tables 1-6 and Figure 1 of Marino and Hain, on AMI itself.
include: ../../../conf/experiment/systems/marino_hain.yaml

corpus:
  name: ami
  download: {}             # about 140 GB; --corpus DIR uses a copy instead

sets:
  names: [NE, OE, NR, OR]
  hours: 6

scoring:
  conventions: [verbatim, kaldi, whisper]
