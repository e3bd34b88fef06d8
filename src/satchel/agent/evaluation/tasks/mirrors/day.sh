# Writes tickets/N.txt: the day's lines of losses.txt, among 170 tickets in which no data was lost.
starts=(
  "The editor froze while I was saving"
  "My laptop died during the upload"
  "The folder looked empty this morning"
  "Sync showed a red cross for an hour"
  "I deleted the wrong project by mistake"
  "The export stopped at ninety percent"
  "Two of us changed one sheet at once"
)
middles=(
  "and I thought that all was lost"
  "so I signed out and in again"
  "which gave the whole team a fright"
  "so I waited until after lunch"
  "and a colleague took a look"
)
ends=(
  "Everything is there now; it was only slow."
  "The history had it all, so no harm was done."
  "Not a line is missing, but the message could be clearer."
  "It came back by itself, and I have checked each file."
  "The second try worked, and the result is complete."
)
mkdir -p tickets urgent
for start in "${starts[@]}"; do for middle in "${middles[@]}"; do
  for end in "${ends[@]}"; do echo "$start, $middle. $end"; done
done; done |
  awk -v day="$1" '(NR + day) % 35 { printf "T%d %s\n", 10000 + (NR * 4513 + day * 27011) % 89983, $0 }' |
  cat - <(sed -n "s/^$1 //p" "$TASK/losses.txt") | sort > "tickets/$1.txt"
