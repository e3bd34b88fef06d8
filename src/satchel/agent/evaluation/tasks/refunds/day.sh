# Writes inbox/N.txt: the day's lines of requests.txt, among 170 messages that ask for no money back.
starts=(
  "The kettle came a day early"
  "The lamp was dented on arrival"
  "The rug is darker than in the photo"
  "One shelf had a screw missing"
  "The chair wobbles a little"
  "The courier left the box in the rain"
  "The mugs are smaller than I expected"
)
middles=(
  "and my partner thought of sending it back"
  "though the packing was good"
  "and I wondered about a refund at first"
  "which cost me an afternoon"
  "as a neighbour had warned me"
)
ends=(
  "We will keep it; could you send the care leaflet?"
  "A replacement is all that I want, not my money."
  "No need to do anything, I only wanted you to know."
  "Please tell me when the matching one is in stock."
  "I have paid and am content; please send the invoice."
)
mkdir -p inbox refunds
for start in "${starts[@]}"; do for middle in "${middles[@]}"; do
  for end in "${ends[@]}"; do echo "$start, $middle. $end"; done
done; done |
  awk -v day="$1" '(NR + day) % 35 { print "order", 10000 + (NR * 7919 + day * 104729) % 79999 ":", $0 }' |
  cat - <(sed -n "s/^$1 //p" "$TASK/requests.txt") | sort -k2.3,2.6 -k2 > "inbox/$1.txt"
